"""The few special functions that our intervals need. scipy, which is their oracle in tests, would weigh 140 MB."""

import functools
import math
import sys

_TINY = sys.float_info.min
_PRECISION = 1e-15


def beta_cdf(a: float, b: float, x: float) -> float:
    """The regularised incomplete beta function."""
    if not (0 < a < math.inf and 0 < b < math.inf):
        raise ValueError(f"a Beta distribution needs two positive parameters, not {a} and {b}")
    if not 0 < x < 1:
        return float(x >= 1)
    # The fraction converges quickly only left of the mode.
    if x > (a + 1) / (a + b + 2):
        return 1 - _kernel(a, b, x) / (b * _continued_fraction(b, a, 1 - x))
    return _kernel(a, b, x) / (a * _continued_fraction(a, b, x))


@functools.lru_cache(maxsize=1 << 14)
def beta_quantile(a: float, b: float, p: float) -> float:
    """The inverse of `beta_cdf`."""
    if not 0 < p < 1:
        return float(p >= 1)
    # Floats are dense near 0 only, so the search is for whichever of x and 1 - x is the smaller.
    return _lower_quantile(a, b, p) if p <= beta_cdf(a, b, 0.5) else 1 - _lower_quantile(b, a, 1 - p)


def student_quantile(freedom: float, p: float) -> float:
    x = beta_quantile(freedom / 2, 0.5, 2 * min(p, 1 - p))
    return math.copysign(math.sqrt(freedom * (1 - x) / x), p - 0.5)


def _kernel(a: float, b: float, x: float) -> float:
    """The density, times x(1 - x)."""
    return math.exp(math.lgamma(a + b) - math.lgamma(a) - math.lgamma(b) + a * math.log(x) + b * math.log1p(-x))


def _continued_fraction(a: float, b: float, x: float) -> float:
    """DLMF 8.17.22, by Lentz's method."""
    value, c, d, m = 1.0, 1.0, 0.0, 0
    while True:
        odd = -(a + m) * (a + b + m) * x / ((a + 2 * m) * (a + 2 * m + 1))
        m += 1
        for term in (odd, m * (b - m) * x / ((a + 2 * m - 1) * (a + 2 * m))):
            c, d = (1 + term / c) or _TINY, 1 / ((1 + term * d) or _TINY)
            value *= c * d
        if not abs(c * d - 1) > _PRECISION:
            return value


def _lower_quantile(a: float, b: float, p: float) -> float:
    """One of at most a half. Newton's method on the logarithms, which bisects where it would leave its bracket."""
    low, high = math.log(_TINY), math.log(0.5)
    at = min(math.log(a / (a + b)), high)
    for _ in range(200):
        x = math.exp(at)
        below, slope = beta_cdf(a, b, x), _kernel(a, b, x) / (1 - x)
        low, high = (at, high) if below < p else (low, at)
        step = math.log(p / below) * below / slope if below > 0 and slope else math.inf
        if abs(step) < 1e-10:
            return math.exp(at + step)
        if high - low < 1e-13:
            break
        at = at + step if low < at + step < high else (low + high) / 2
    return x
