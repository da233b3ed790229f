"""Digests of what a trial ran with: its settings, its task, and the code behind both."""
