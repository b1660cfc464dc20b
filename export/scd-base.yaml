# The verifier in the wheel. Its graphs for a GPU would be twice the size, so users export those.
model: scd-base
precision: int8
cpu_only: true
