"""Worlds on PostgreSQL."""
