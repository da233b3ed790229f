"""Upstream's import path for `TBWorker`."""

from thinkingbox.common._worker import TBWorker as TBWorker
