"""Loads the spies under a private name, and then the `sitecustomize` that this one hides.

A program may start any Python, so even Python 2 can run this.
"""

import os
import sys

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [each for each in sys.path if os.path.abspath(each) != _here]

if hasattr(sys, "addaudithook"):
    from importlib.machinery import SourceFileLoader

    _spies = sys.modules["_tb_spies"] = type(sys)("_tb_spies")
    _spies.__file__ = os.path.join(os.path.dirname(_here), "spies.py")
    try:
        SourceFileLoader("_tb_spies", _spies.__file__).exec_module(_spies)
        _spies.join_the_run()
    except OSError:
        # As when it runs as another user. It is then not watched.
        pass

_ours = sys.modules.pop("sitecustomize")
try:
    import sitecustomize  # type: ignore[import-not-found]  # noqa: F401
except ImportError as error:
    sys.modules["sitecustomize"] = _ours
    if getattr(error, "name", "sitecustomize") != "sitecustomize":
        raise
