"""Settings for a whole process that is a program of ours."""

import gc

from thinkingbox.processes import open_files


def suit_many_trials() -> None:
    # Each live trial holds a few pipes and a socket.
    open_files.allow_many()
    # What is loaded by now lives to the end, and trials' garbage is nearly all freed by counting.
    gc.freeze()
    gc.set_threshold(50_000, 20, 20)
