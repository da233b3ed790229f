"""Loads the spies under a private name, and then the `sitecustomize` that this one hides."""

import importlib.machinery
import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [each for each in sys.path if os.path.abspath(each) != _here]


def _load(name: str, path: list, alias: str) -> object:  # type: ignore[type-arg]
    if (spec := importlib.machinery.PathFinder.find_spec(name, path)) and spec.loader:
        module = sys.modules[alias] = type(sys)(alias)
        module.__file__ = spec.origin
        exec(spec.loader.get_code(name), vars(module))  # type: ignore[attr-defined]
        return module
    return None


_load("spies", [os.path.dirname(_here)], "_tb_spies").join_the_run()  # type: ignore[attr-defined]
_load("sitecustomize", sys.path, "sitecustomize")
