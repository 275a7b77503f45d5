"""The runtime for GPUs: vLLM, in this process. Importing its modules needs vLLM."""
