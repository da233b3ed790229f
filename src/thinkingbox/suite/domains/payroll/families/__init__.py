"""The corrections that an employee can ask for. Each ends in a review."""
