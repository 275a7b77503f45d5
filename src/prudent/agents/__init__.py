"""The gate on an agent's tool calls, and a module that puts it into each agent framework."""
