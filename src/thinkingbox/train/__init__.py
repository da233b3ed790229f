"""Training: an environment with `reset` and `step`, token-exact rollouts, TRL, and exports of results.

The names below are public, and the modules behind them are not. Each is imported on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from thinkingbox.core.errors import ForkError as ForkError

if TYPE_CHECKING:
    from thinkingbox.train.cluster import AsyncRayEnvironment as AsyncRayEnvironment
    from thinkingbox.train.cluster import RayEnvironment as RayEnvironment
    from thinkingbox.train.environment import AsyncEnvironment as AsyncEnvironment
    from thinkingbox.train.environment import Environment as Environment
    from thinkingbox.train.grpo import GrpoRollouts as GrpoRollouts
    from thinkingbox.train.grpo import verdict as verdict
    from thinkingbox.train.rollouts import Rollout as Rollout
    from thinkingbox.train.rollouts import Rules as Rules
    from thinkingbox.train.template import ChatTemplate as ChatTemplate
    from thinkingbox.train.wire import Sample as Sample

_HOMES = {
    "AsyncRayEnvironment": "cluster",
    "RayEnvironment": "cluster",
    "AsyncEnvironment": "environment",
    "Environment": "environment",
    "GrpoRollouts": "grpo",
    "verdict": "grpo",
    "Rollout": "rollouts",
    "Rules": "rollouts",
    "ChatTemplate": "template",
    "Sample": "wire",
}

if not TYPE_CHECKING:
    __all__ = sorted([*_HOMES, "ForkError"])

    def __getattr__(name):
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
