# A desktop GPU, through TensorRT or ONNX Runtime's CUDA provider.
model: lswvanet-hl
precision: fp16
