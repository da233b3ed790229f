"""Tasks that a model proposes: what it is shown, what makes a task fair, and the files. `run.drafting` runs them."""
