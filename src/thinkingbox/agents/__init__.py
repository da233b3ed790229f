"""The agent under test: a model, a script, or a Python function, command or HTTP endpoint with its own loop."""
