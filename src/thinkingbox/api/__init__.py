"""Running, grading and auditing tasks, for the commands and for pytest. Only what `thinkingbox` exports is public."""
