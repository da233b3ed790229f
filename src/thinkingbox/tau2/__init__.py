"""τ²-bench, run from the user's checkout. Its domains, prompts and evaluator are used where they lie."""
