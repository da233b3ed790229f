"""The corrections that a subscriber can ask for. Each ends in a review."""
