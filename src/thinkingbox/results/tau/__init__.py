"""The formats of τ-bench and τ²-bench: their conversations, rewards and result files."""
