"""ONNX sessions, the choice of device, and batching."""
