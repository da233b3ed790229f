"""Incidents become tests: a trace, and the rows that it touched, as a draft task with nobody's details in it."""
