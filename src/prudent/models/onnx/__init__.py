"""The runtime that needs no torch: graphs built from a checkpoint, and run by ONNX Runtime."""
