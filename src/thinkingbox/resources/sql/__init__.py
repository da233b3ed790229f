"""SQL worlds: a private database for each trial, and tools over it."""
