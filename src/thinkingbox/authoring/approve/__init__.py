"""Turning what an agent did in several trials into an expectation for a person to approve."""
