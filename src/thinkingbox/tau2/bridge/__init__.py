"""Runs in τ²-bench's own Python, as `python -m bridge.serve DOMAIN RETRIEVAL`, and imports nothing of thinkingbox."""
