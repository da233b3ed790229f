"""Leads a Python program to a trial's instances, even if its own settings name the user's database.

A `sitecustomize` on PYTHONPATH loads this package in the program's own interpreter, where thinkingbox may not be
installed. It therefore imports only itself, `forkserver` and the standard library of Python 3.9.
"""
