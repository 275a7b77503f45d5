"""What the runtimes in this process share. Nothing here imports torch or ONNX Runtime."""
