"""Worlds on SQLite."""
