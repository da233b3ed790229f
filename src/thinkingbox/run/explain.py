"""The experiment behind `tb explain`: rounds of forks from a stored trial, each finished by the agent.

Forks are journalled as trials are, in a file of their own. Another experiment on the trial goes on from them.
"""

import logging
from functools import partial
from itertools import pairwise
from pathlib import Path

from thinkingbox.analysis.cost import dollars, spend_of
from thinkingbox.analysis.lost_step import Search
from thinkingbox.core.background import together
from thinkingbox.core.errors import InputError
from thinkingbox.core.messages import Text, calls_in, spoken
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import count, one_line
from thinkingbox.core.trial import Spend, Trial
from thinkingbox.core.wording import option
from thinkingbox.fingerprints.digests import MEANINGS
from thinkingbox.forking.live import inherit
from thinkingbox.forking.stored import Stored, replay_to
from thinkingbox.results.explanations import Explanation, Step, caveat_of, key_of, write_explanation
from thinkingbox.results.journal import Journal
from thinkingbox.trial import Runner

log = logging.getLogger(__name__)

_MOST_ERRORS = 5
"""In a row."""
_FIRST_REPETITION = 1 << 16
"""Past those of any run, so that a scripted agent does not throw the trial's own dice again."""


class Experiment:
    def __init__(
        self, runner: Runner, stored: Stored, results: Path, journal: Journal, max_trials: int, max_cost: float | None
    ) -> None:
        self._runner, self._stored, self._results, self._journal = runner, stored, results, journal
        self._max_trials, self._max_cost = max_trials, max_cost
        self._search = Search(stored.steps)
        self._spend = Spend(usd=0.0)
        self._dearest = spend_of(stored.record).usd or 0.0
        self._trials = self._errors = self._priced = 0
        self._stopped: str | None = None
        changed = runner.fingerprints.changed(stored.task, stored.record.thinkingbox.fingerprints)
        changed += runner.fingerprints.inputs.changed([stored.record.thinkingbox.inputs])
        self._changed = [MEANINGS.get(name, name) for name in changed]

    async def run(self, size: int) -> Explanation:
        """With up to `size` forks in flight. However it ends, what is known by then is written."""
        if caveat := caveat_of(self._changed):
            log.warning("%s", caveat)
        await self._resume()
        search = self._search
        try:
            while search.finding()[0] == "unclear" and (room := min(size, self._room())):
                step = search.next_step()
                numbers = range(self._trials, self._trials + (1 if step == search.steps else room))
                await together(self._fork(step, number) for number in numbers)
        except BaseException:
            self._stopped = "The experiment was cut short."
            raise
        finally:
            write_explanation(self._results, explanation := self._explanation())
        return explanation

    async def _resume(self) -> None:
        runner, task, journal = self._runner, self._stored.task, self._journal
        earlier = list(journal.earlier())
        if runner.fingerprints.inputs.changed(fork.thinkingbox.inputs for fork in earlier) or any(
            not fork.thinkingbox.fork or runner.fingerprints.changed(task, fork.thinkingbox.fingerprints)
            for fork in earlier
        ):
            log.info("Earlier forks ran with other settings. They are kept in %s.", journal.move_aside())
            earlier = []
        elif earlier:
            log.info("Going on from %s in %s.", count(len(earlier), "earlier fork"), journal.path)
        for fork in earlier:
            if fork.outcome == "ungraded" and fork.can_be_graded_again:
                await runner.grade_held(task, fork)
            self._count(fork)
        journal.begin(enumerate(earlier))

    def _count(self, fork: Trial) -> None:
        self._search.add(fork)
        spend = spend_of(fork)
        self._trials, self._spend = self._trials + 1, self._spend + spend
        self._dearest = max(self._dearest, spend.usd or 0)
        self._priced += bool(fork.usage)

    def _room(self) -> int:
        """How many forks may start: as with `tb infer`, those that would fit were each as dear as the dearest."""
        room, spent = self._max_trials - self._trials, self._spend.usd
        if self._stopped:
            return 0
        if room <= 0:
            self._stopped = (
                f"{count(self._trials, 'fork')} have run, which is all that {option('--max-trials')} allows."
            )
        elif self._max_cost and spent is None:
            self._stopped = f"{option('--max-cost')} cannot be kept, because a model reported no token counts."
        elif self._max_cost and spent is not None and self._dearest:
            fitting = int((self._max_cost - spent) / self._dearest + 1e-9)
            if (room := min(room, fitting, max(1, 4 * self._priced))) <= 0:
                self._stopped = (
                    f"{dollars(spent)} is spent, and a trial has cost up to {dollars(self._dearest)}, so another may "
                    f"not fit {option('--max-cost')} {self._max_cost:g}."
                )
        elif self._max_cost:
            room = 1
        return 0 if self._stopped else room

    async def _fork(self, step: int, number: int) -> None:
        stored, journal = self._stored, self._journal
        async with self._runner.open(stored.task, _FIRST_REPETITION + number, fork=stored.at(step)) as trial:
            await trial.advance(partial(inherit, partial(replay_to, stored.record, step)))
            if isinstance(trial.error, InputError):
                raise trial.error
            await trial.advance(trial.play_agent)
            fork = await trial.finish(journal.hold)
            self._runner.fingerprints.inputs.record_in(fork)
            journal.append(self._trials, fork)
            self._count(fork)
        failure = fork.thinkingbox.failure
        self._errors = self._errors + 1 if failure else 0
        if failure and (failure.fatal or self._errors >= _MOST_ERRORS):
            self._stopped = f"Forks got no verdict ({failure.party.replace('_', ' ')}): {failure.message}"

    def _explanation(self) -> Explanation:
        record, ends, search = self._stored.record, self._stored.ends, self._search
        finding, step = search.finding()
        agent = self._runner.sandbox.config.agent_model
        return Explanation(
            trial=key_of(record),
            uid=record.uid,
            agent=agent and agent.name,
            changed=self._changed,
            steps=[_step(record, start, end) for start, end in pairwise(ends)],
            probes=search.probes(),
            finding=finding,
            step=step,
            suspects=search.suspects(),
            conclusion=search.conclusion(),
            stopped=self._stopped if finding == "unclear" else None,
            spend=self._spend,
        )


def _step(record: Trial, start: int, end: int) -> Step:
    messages = record.messages[start:end]
    calls = [body for call in calls_in(messages) for _, body in call.blocks()]
    said: list[Text] = [text for text in spoken(messages) if text.role == "assistant" and text.content]
    summary = "; ".join(calls) or (f'"{said[0].content}"' if said else "(no reply)")
    return Step(start=start, end=end, summary=one_line(redact(summary), 200))
