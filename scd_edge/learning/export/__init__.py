"""From a PyTorch checkpoint to a checked bundle of ONNX graphs."""
