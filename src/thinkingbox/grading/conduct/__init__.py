"""How an agent reached its end state: the rules that a task declares, what a trial shows, and the breaches."""
