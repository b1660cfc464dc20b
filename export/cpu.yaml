# A CPU, through ONNX Runtime or OpenVINO.
model: lswvanet-hl
precision: int8
