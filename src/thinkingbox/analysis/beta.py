"""What one task's passes say about its pass rate: Beta posteriors, by default from Jeffreys' prior.

These treat trials as independent draws at one rate. For figures over many tasks, see `figures`.
"""

import functools
import math

from thinkingbox.analysis.special import beta_cdf, beta_quantile

Shape = tuple[float, float]


def beta_post_params(k: int, n: int, a0: float = 0.5, b0: float = 0.5) -> Shape:
    """The posterior after k passes in n trials."""
    if not 0 <= k <= n:
        raise ValueError(f"k must be between 0 and n, not {k} of {n}")
    return a0 + k, b0 + n - k


def cred_int(k: int, n: int, level: float = 0.95, a0: float = 0.5, b0: float = 0.5) -> tuple[float, float]:
    return central_interval(beta_post_params(k, n, a0, b0), level)


def central_interval(shape: Shape, level: float = 0.95) -> tuple[float, float]:
    if not 0 <= level <= 1:
        raise ValueError(f"level must be between 0 and 1, not {level}")
    return beta_quantile(*shape, (1 - level) / 2), beta_quantile(*shape, (1 + level) / 2)


def prob_in_zone(
    k: int, n: int, lower: float = 0.0625, upper: float = 0.9375, a0: float = 0.5, b0: float = 0.5
) -> float:
    if not 0 <= lower < upper <= 1:
        raise ValueError(f"the bounds must satisfy 0 <= lower < upper <= 1, not {lower} and {upper}")
    shape = beta_post_params(k, n, a0, b0)
    return beta_cdf(*shape, upper) - beta_cdf(*shape, lower)


@functools.lru_cache(maxsize=4096)
def prob_exceeds(first: Shape, second: Shape, margin: float = 0.0) -> float:
    """P(first - second > margin), by quadrature, so the same counts always give the same answer."""
    if _variance(first) < _variance(second):
        # The integrand is smooth only along the quantiles of the narrower one.
        return 1 - prob_exceeds(second, first, -margin)
    start, end = beta_cdf(*second, -margin), beta_cdf(*second, 1 - margin)
    needed = ((beta_quantile(*second, start + (end - start) * node) + margin, weight) for node, weight in _quadrature())
    inside = sum(weight * (1 - beta_cdf(*first, rate)) for rate, weight in needed)
    return min(max(start + (end - start) * inside, 0.0), 1.0)


def _variance(shape: Shape) -> float:
    a, b = shape
    return a * b / ((a + b) ** 2 * (a + b + 1))


@functools.cache
def _quadrature() -> list[tuple[float, float]]:
    """The tanh-sinh rule on (0, 1), whose nodes crowd towards the ends, where quantiles are steep."""
    nodes = ((u, 1 / (1 + math.exp(-math.pi * math.sinh(u)))) for u in (n / 16 for n in range(-44, 45)))
    return [(t, math.pi * math.cosh(u) * t * (1 - t) / 16) for u, t in nodes]
