"""Where pass@k and pass^k fall on the chart, in the units of its SVG."""

from collections.abc import Callable
from dataclasses import dataclass

from thinkingbox.analysis.figures import Estimate
from thinkingbox.report.runs import Run

LEFT, RIGHT, TOP, BOTTOM = 46, 422, 18, 186
_MOST_POINTS = 20


@dataclass(frozen=True)
class Point:
    k: int
    estimate: Estimate
    x: float
    y: float


@dataclass(frozen=True)
class Curve:
    sign: str
    points: list[Point]
    line: str
    band: str
    """The outline of the 95% intervals."""


class Chart:
    """For a run with at least two trials of most tasks. Figures that are withheld have no curve."""

    def __init__(self, run: Run, baseline: Run | None) -> None:
        self._n = n = run.n
        self.ks = sorted({1 + round(step * (n - 1) / (_MOST_POINTS - 1)) for step in range(_MOST_POINTS)})
        stride = next(size * 10**power for power in range(12) for size in (1, 2, 5) if n <= 8 * size * 10**power)
        self.ticks = [(k, self._x(k)) for k in sorted({1, n, *range(stride, n - stride // 2, stride)})]
        self.levels = [(f"{quarter / 4:.0%}", _y(quarter / 4)) for quarter in range(5)]
        self.curves = self._curves(run)
        self.baseline = self._curves(baseline) if baseline else []
        # The two labels at the ends of the curves must not cover each other.
        ends = [curve.points[-1].y for curve in self.curves]
        push = max(30 - (ends[-1] - ends[0]), 0) / 2 if len(ends) == 2 else 0
        self.label_heights = [end + way * push for end, way in zip(ends, (-1, 1), strict=False)]

    def _curves(self, run: Run) -> list[Curve]:
        curves = [self._curve("@", run.pass_any, run.n), self._curve("^", run.pass_all, run.n)]
        return [curve for curve in curves if len(curve.points) > 1]

    def _curve(self, sign: str, figure: Callable[[int], Estimate], most: int) -> Curve:
        estimates = {k: figure(k) for k in self.ks if k <= most}
        points = [Point(k, e, self._x(k), _y(e.value)) for k, e in estimates.items() if e.value is not None]
        edges = [(point.x, point.estimate.ci) for point in points if point.estimate.ci]
        band = [f"{x},{_y(high)}" for x, (_, high) in edges] + [f"{x},{_y(low)}" for x, (low, _) in reversed(edges)]
        return Curve(sign, points, " ".join(f"{point.x},{point.y}" for point in points), " ".join(band))

    def _x(self, k: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * (k - 1) / (self._n - 1), 1)


def _y(value: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * value, 1)
