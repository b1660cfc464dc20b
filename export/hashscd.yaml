# HashSCD for a CPU.
model: hashscd
precision: int8
gpu_precision: fp16
