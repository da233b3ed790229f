"""What a task expects, learnt by running its reference on copies that no agent sees."""
