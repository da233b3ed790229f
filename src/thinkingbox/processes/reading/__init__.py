"""Has each Python process of a run say what it reads and writes, so that resuming can tell what has changed since."""
