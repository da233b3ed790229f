"""Compares tables: values, keys, renaming, matchers and rendering. It knows no engine."""
