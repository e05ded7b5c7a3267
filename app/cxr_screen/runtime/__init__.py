"""The model store, ONNX sessions, the CUDA batcher and worker processes. It names no graph."""
