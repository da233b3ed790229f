"""A world's tables and rows, made by the application's own commands."""
