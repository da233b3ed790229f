"""The user's own application, started for each trial and bound to that trial's other resources."""
