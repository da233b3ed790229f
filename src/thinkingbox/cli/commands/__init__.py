"""A module for each command. It parses, calls and prints, and is imported only to be run."""
