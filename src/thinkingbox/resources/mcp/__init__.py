"""MCP servers: local, remote or behind a session proxy."""
