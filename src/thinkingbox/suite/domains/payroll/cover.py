"""Section 19 of the handbook: the shifts that an employee will miss, and the cheapest way to cover them."""

from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from thinkingbox.suite.allocation import Holder, Plan, Problem, draw_hard
from thinkingbox.suite.casework import Casework
from thinkingbox.suite.dice import Dice

SHIFTS, WORKERS = 20, 6
_MORE_HOURS = (-5, -3, 0, 1, 3, 6)
"""Than an equal share. Together the workers have about as many hours as are needed."""
_JOBS = ("packer", "picker", "driver", "lead")
_AGENCY_CENTS, _REST_HOURS = 4000, 14
_FIRST_DAY = 10
"""From today. The days below are counted from this one."""


class _Vacancy(NamedTuple):
    day: int
    start: int
    hours: int
    job: str


class _Worker(NamedTuple):
    rates: dict[str, int]
    travel: int
    hours: int
    away: range

    def cost(self, vacancy: _Vacancy) -> int:
        return vacancy.hours * self.rates[vacancy.job] + self.travel


class _Leave(NamedTuple):
    vacancies: list[_Vacancy]
    workers: list[_Worker]


class Cover:
    def __init__(self, file: Casework) -> None:
        self._file, scene, dice = file, file.scene, file.dice.fork("cover")
        self._leave, self._plan = _solved(dice.digits(18))
        self._vacancies = [
            scene.add(
                "vacancies",
                id=key,
                employee_id=scene.requester.id,
                day=scene.day(_FIRST_DAY + each.day),
                starts_at=f"{each.start:02d}:00",
                hours=each.hours,
                job=each.job,
            )
            for each, key in zip(self._leave.vacancies, sorted(file.like_ids("vacancies", SHIFTS)), strict=True)
        ]
        self._workers = [
            scene.add(
                "relief_workers",
                id=key,
                **{f"{job}_cents": each.rates.get(job) for job in _JOBS},
                travel_cents=each.travel,
                hours_left=each.hours,
                away_from=scene.day(_FIRST_DAY + each.away[0]),
                away_to=scene.day(_FIRST_DAY + each.away[-1]),
            )
            for each, key in zip(self._leave.workers, file.like_ids("relief_workers", WORKERS), strict=True)
        ]

    def record(self) -> None:
        file, bookings = self._file, []
        for vacancy, row, at in zip(self._leave.vacancies, self._vacancies, self._plan.holders, strict=True):
            if at is not None:
                cost = self._leave.workers[at].cost(vacancy)
                bookings.append({"vacancy_id": row.id, "worker_id": self._workers[at].id, "cost_cents": cost})
        total = sum(each.hours for each in self._leave.vacancies) * _AGENCY_CENTS - self._plan.saved
        file.scene.cite("19.1", "19.2", "19.3", "19.4", "19.5")
        file.create("bookings", bookings)
        file.create("cover_plans", [{"employee_id": file.scene.requester.id, "total_cents": total}])


@lru_cache(maxsize=128)
def _solved(seed: str) -> tuple[_Leave, Plan]:
    """Twins share it."""
    return draw_hard(Dice(seed), _draw, _pose)


def _draw(dice: Dice) -> _Leave:
    days = [day for day in range(2 * SHIFTS) if day % 7 < 5][:SHIFTS]
    lengths = {job: dice.sample(range(4, 13), 9) for job in _JOBS}
    jobs = dice.sample([_JOBS[at % len(_JOBS)] for at in range(SHIFTS)], SHIFTS)
    vacancies = [
        _Vacancy(day, dice.pick([6, 7, 8, 10, 12]), lengths[job].pop(), job)
        for day, job in zip(days, jobs, strict=True)
    ]
    share, workers = sum(each.hours for each in vacancies) // WORKERS, []
    for at, more in enumerate(dice.sample(_MORE_HOURS, WORKERS)):
        usual, first = dice.between(2000, 2600, 100), dice.pick(days)
        able = [job for job in _JOBS if job != _JOBS[at % len(_JOBS)]]
        rates = {job: usual + 100 * _JOBS.index(job) + dice.between(-200, 200, 50) for job in able}
        hours, away = share + more, range(first, first + dice.between(4, 9))
        workers.append(_Worker(rates, dice.between(0, 2000, 100), hours, away))
    return _Leave(vacancies, workers)


def _pose(leave: _Leave) -> Problem:
    holders = [
        Holder(
            worker.hours,
            {
                at: each.hours * _AGENCY_CENTS - worker.cost(each)
                for at, each in enumerate(leave.vacancies)
                if each.job in worker.rates and each.day not in worker.away
            },
        )
        for worker in leave.workers
    ]
    # Shifts end by midnight, so only those of neighboring days can be too close.
    clashes = [
        (at, at + 1)
        for at, (one, then) in enumerate(pairwise(leave.vacancies))
        if 24 * (then.day - one.day) + then.start - one.start - one.hours < _REST_HOURS
    ]
    return Problem([each.hours for each in leave.vacancies], holders, clashes)
