# The bundle in the wheel: INT8 for CPUs, FP16 for GPUs. `make shipped` runs it.
model: scd-nano
precision: int8
gpu_precision: fp16
