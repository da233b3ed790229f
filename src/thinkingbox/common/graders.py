"""Arithmetic for tests that return a reward."""

from collections.abc import Mapping
from typing import Any

from thinkingbox.grading.explain import describe


def average_reward(rewards: Mapping[str, float], weights: Mapping[str, float] | None = None) -> float:
    """The mean; with `weights`, the weighted mean of the rewards that have one. With nothing to average, 0."""
    shares = {name: weights[name] for name in rewards if name in weights} if weights else dict.fromkeys(rewards, 1.0)
    total = sum(shares.values())
    return sum(rewards[name] * share for name, share in shares.items()) / total if total else 0.0


def match_score(result: Any, expected: Any, partial: bool = False, is_critical: bool = False) -> float:
    """1 if equal and otherwise 0; with `partial`, the share of the keys of `expected` that `result` matches."""
    if type(result) is not type(expected):
        raise ValueError(f"Cannot match a {type(result).__name__} with a {type(expected).__name__}.")
    if not partial:
        score = float(result == expected)
    elif isinstance(expected, dict):
        matches = [key in result and result[key] == value for key, value in expected.items()]
        score = sum(matches) / len(matches) if matches else 1.0
    else:
        raise ValueError(f"A partial match needs dicts, not a {type(expected).__name__}.")
    if is_critical and score < 1:
        raise AssertionError(f"Expected {describe(expected)}, but got {describe(result)} (score {score:.3f})")
    return score
