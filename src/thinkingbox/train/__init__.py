"""Training: an environment with `reset` and `step`, token-exact rollouts, TRL, and exports of results.

The names in `__init__.pyi` are public, and the modules behind them are not. Each is imported on first use.
"""

from thinkingbox import _exports

__getattr__, __dir__ = _exports(__name__, __path__)
