"""Loads the binding under a private name, and then the `sitecustomize` that this one hides."""

import importlib.machinery
import importlib.util
import os
import sys
import types

_here = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [each for each in sys.path if os.path.abspath(each) != _here]
if "_tb_processes" not in sys.modules:
    _package = sys.modules["_tb_processes"] = types.ModuleType("_tb_processes")
    _package.__file__ = __file__
    _package.__path__ = [os.path.dirname(os.path.dirname(_here))]
    importlib.import_module("_tb_processes.binding.hooks").install()

if (_hidden := importlib.machinery.PathFinder.find_spec("sitecustomize")) and _hidden.loader:
    sys.modules["sitecustomize"] = importlib.util.module_from_spec(_hidden)
    _hidden.loader.exec_module(sys.modules["sitecustomize"])
