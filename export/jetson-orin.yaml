# A Jetson Orin: FP16 for the GPU, and INT8 for its CPU in case TensorRT is missing.
# INT8 engines fail to build on some JetPack releases; docs/reference/backends.md says how to try them.
model: lswvanet-hl
precision: int8
gpu_precision: fp16
