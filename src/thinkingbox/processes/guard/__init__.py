"""Keeps a program in any language from the user's own databases and from outside hosts, and notes what it tried."""
