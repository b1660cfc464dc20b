"""The TensorRT back end, which builds engines, caches them and runs them in CUDA graphs."""
