"""Grading what an agent says: phrases that it must or must not say, and its claims about what it did."""
