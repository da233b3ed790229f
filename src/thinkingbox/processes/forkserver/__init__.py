"""Starts one program many times, and kills what is left of it when our parent goes.

This package is run by path in the program's own interpreter, where thinkingbox may not be installed. It
therefore imports only itself and the standard library of Python 3.9, and has one thread.

A Python program is *warmed*: its imports run here once, and each child is a fork that runs the program's own
module afresh. If an import leaves anything that forks would share, we refuse to fork. Other programs are exec'd.
An MCP server that searches may also be forked later on: see `checkpoint`.
"""
