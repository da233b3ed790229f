"""Bringing a new episode to where another stands, or once stood. What cannot be done faithfully is a `ForkError`."""
