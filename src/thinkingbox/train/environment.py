"""`reset` and `step`, for any number of episodes at once. `Environment` blocks; `AsyncEnvironment` is awaited.

```python
with Environment(tasks) as env:
    rollout = env.reset()
    while not rollout.done:
        rollout = env.step(rollout, reply_to(rollout.messages, rollout.tools))
```
"""

import random
import weakref
from collections.abc import Awaitable, Callable, Collection, Coroutine, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, AsyncExitStack
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any, Self, TypedDict, TypeVar, Unpack

from thinkingbox.config import Config, load_config
from thinkingbox.core.background import BackgroundLoop, together
from thinkingbox.core.errors import InputError
from thinkingbox.core.locate import folders_of
from thinkingbox.core.paths import find_python
from thinkingbox.core.task import Task
from thinkingbox.core.trial import Fork, Trial
from thinkingbox.core.wording import called_from_python
from thinkingbox.forking.live import Move, way_to
from thinkingbox.forking.stored import Stored, replay_to, task_of
from thinkingbox.resources.mcp.servers import Servers, load_servers
from thinkingbox.sandbox import Sandbox
from thinkingbox.train.rollouts import Play, Policy, Rollout, Rules, StartingPoint, roll_out
from thinkingbox.train.wire import Action
from thinkingbox.trial import Runner

T = TypeVar("T")

_CLOSING_SECONDS = 30


def _draws(tasks: Iterable[Task], seed: int = 0) -> Iterator[tuple[Task, int]]:
    """Tasks, each with a seed for its group. A collection is repeated for ever, in a new order each time."""
    dice = random.Random(seed)
    if not isinstance(tasks, Collection):
        yield from ((task, dice.getrandbits(31)) for task in tasks)
        return
    while order := dice.sample(list(tasks), len(tasks)):
        yield from ((task, dice.getrandbits(31)) for task in order)


class AsyncEnvironment:
    def __init__(
        self,
        tasks: Iterable[Task] = (),
        *,
        config: Config | Path | str | None = None,
        servers: Servers | Path | str | None = None,
        servers_python: Path | str | None = None,
        rules: Rules | None = None,
        seed: int = 0,
    ) -> None:
        """`config` names the simulated user and the judge. `seed` fixes the order of tasks and their groups' seeds."""
        if isinstance(tasks, str | Task) or not isinstance(tasks, Iterable):
            raise InputError(f"Expected a list of tasks, and got a {type(tasks).__name__}. See `load_tasks`.")
        _expect("config", config, Config | Path | str | None, "the path of a config file")
        _expect("servers", servers, Servers | Path | str | None, "the path of a servers.yaml")
        _expect("servers_python", servers_python, Path | str | None, "the path of an interpreter")
        _expect("rules", rules, Rules | None, "a Rules(...)")
        self._rules = rules or Rules()
        self._known = list(tasks) if isinstance(tasks, Collection) else []
        for task in self._known:
            self._rules.admit(task)
        self._draws = _draws(tasks, seed)
        self._dice = random.Random(seed)
        self._plays: dict[str, Play] = {}
        self._busy: set[Play] = set()
        self._entered = False
        config = load_config(Path(config).expanduser()) if isinstance(config, Path | str) else config or Config()
        if not isinstance(servers, Servers):
            dataset = next((folders[-1] for folders in map(folders_of, self._known) if folders), None)
            servers = load_servers(
                Path(servers).expanduser() if servers else None, None if config.mcp_proxy else dataset
            )
        with called_from_python():
            self._sandbox = Sandbox(config, servers, servers_python=find_python(servers_python))
        self._runner = Runner(self._sandbox)
        self._resources = AsyncExitStack()

    async def __aenter__(self) -> Self:
        await self._resources.enter_async_context(self._runner.ready_for(self._known))
        self._entered = True
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()

    async def close(self) -> None:
        self._entered = False
        try:
            await self._drop(list(self._plays))
        finally:
            await self._resources.aclose()

    def draw(self) -> tuple[Task, int]:
        """The next task, and the seed for its group."""
        if (drawn := next(self._draws, None)) is None:
            raise InputError("There are no tasks left. Give the environment a list or an endless iterator.")
        return drawn

    async def reset(self, task: Task | None = None, *, seed: int | None = None) -> Rollout:
        """Open one more episode, on `task` or else the next. It is `done` already if its tools could not start."""
        return (await self.reset_group(1, task, seed=seed))[0]

    async def reset_group(self, size: int, task: Task | None = None, *, seed: int | None = None) -> list[Rollout]:
        """Open `size` episodes that share a task and a seed, each with tools of its own."""
        task, seed = self._choose(size, task, seed)
        await self._sandbox.prepare([task])
        plays = [Play(self._runner.open(task, n, played_by="policy", seed=seed), self._rules) for n in range(size)]
        self._plays |= {play.trial.id: play for play in plays}
        return await self._advance({play: play.start for play in plays})

    async def step(self, rollout: Rollout, action: Action | None) -> Rollout:
        """Take the agent's reply. None ends the episode as truncated, and it is graded as it stands."""
        play = self._playing(rollout)
        return (await self._advance({play: play.prepare(action)}))[0]

    async def step_many(self, rollouts: Sequence[Rollout], actions: Sequence[Action | None]) -> list[Rollout]:
        """Step them all at once, or none if an action is unusable. One that is `done` is returned as it is."""
        _expect("rollouts", rollouts, Collection, "a list")
        if isinstance(actions, str | dict) or not isinstance(actions, Collection):
            raise InputError("`actions` must be a list, with one action for each rollout.")
        if len(rollouts) != len(actions) or len(set(map(_id_of, rollouts))) != len(rollouts):
            raise InputError("Give each rollout once, and one action for each.")
        plays = [None if rollout.done else self._playing(rollout) for rollout in rollouts]
        steps = {play: play.prepare(action) for play, action in zip(plays, actions, strict=True) if play}
        await self._advance(steps)
        return [play.rollout if play else rollout for play, rollout in zip(plays, rollouts, strict=True)]

    async def fork(
        self, rollout: Rollout | Trial, n: int = 1, *, step: int | None = None, task: Task | None = None
    ) -> list[Rollout]:
        """Open `n` independent copies of an episode as it stands, which itself goes on unchanged.

        One that has ended, or a stored trial, is forked after its first `step` steps. It needs its `task`, unless that
        is in the environment's list.
        """
        self._check_group("n", n)
        _expect("rollout", rollout, Rollout | Trial, "a rollout or a stored trial")
        if record := rollout if isinstance(rollout, Trial) else rollout.trial:
            return await self._fork_stored(record, n, step, task)
        assert isinstance(rollout, Rollout)
        if step is not None or task is not None:
            raise InputError(f"{rollout.uid}: an open episode is forked as it stands. Leave out `step` and `task`.")
        original = self._playing(rollout)
        assert original.trial.episode
        self._busy.add(original)
        try:
            move, fork = await way_to(original.trial.episode), Fork(of=rollout.id, step=rollout.steps)
            return await self._open_forks(n, original.trial.task, rollout.seed, fork, move, original.starting_point())
        finally:
            self._busy.discard(original)

    async def _fork_stored(self, record: Trial, n: int, step: int | None, task: Task | None) -> list[Rollout]:
        if not isinstance(step, Integral):
            raise InputError(f"{record.uid}: this episode has ended. Say after how many steps to fork it, as `step=3`.")
        if task is not None:
            self._rules.admit(task)
        task = task_of(record, [task] if task else self._known)
        await self._sandbox.prepare([task])
        fork = (await Stored.checked(self._runner, task, record)).at(int(step))
        seed = record.metadata.get("rollout_seed")
        seed = seed if isinstance(seed, int) else self._dice.getrandbits(31)
        return await self._open_forks(n, task, seed, fork, partial(replay_to, record, fork.step), None)

    async def _open_forks(
        self, n: int, task: Task, seed: int, fork: Fork, move: Move, point: StartingPoint | None
    ) -> list[Rollout]:
        trials = (self._runner.open(task, each, played_by="policy", seed=seed, fork=fork) for each in range(n))
        plays = [Play(trial, self._rules) for trial in trials]
        self._plays |= {play.trial.id: play for play in plays}
        return await self._advance({play: partial(play.start_as_fork, move, point) for play in plays})

    async def abandon(self, *rollouts: Rollout) -> None:
        """Free their tool servers without grading."""
        await self._drop(list(map(_id_of, rollouts)))

    async def roll_out(
        self, policy: Policy | None = None, size: int = 1, task: Task | None = None, *, seed: int | None = None
    ) -> list[Rollout]:
        """Play a group to the end. With no `policy`, the config's agent plays."""
        self._check_player(policy)
        task, seed = self._choose(size, task, seed)
        await self._sandbox.prepare([task])
        return await together((self._roll_out(task, n, policy, seed) for n in range(size)), cancel_on_error=True)

    async def _roll_out(self, task: Task, repetition: int, policy: Policy | None, seed: int) -> Rollout:
        trial = self._runner.open(task, repetition, played_by="policy" if policy else "agent", seed=seed)
        return await roll_out(trial, policy, self._rules)

    def _check_player(self, policy: Policy | None) -> None:
        if policy is not None and not callable(policy):
            raise InputError(f"The policy is {policy!r:.60}, not a function. For a group of 8, write roll_out(size=8).")
        if policy is None and not self._sandbox.config.agent_model:
            raise InputError("Nobody can play. Give `roll_out` a policy, or the config an orchestrator.agent_model.")

    def _check_group(self, name: str, size: int) -> None:
        if not self._entered:
            raise InputError("The environment is not open. Use it inside `with` or `async with`.")
        if not isinstance(size, Integral) or size < 1:
            raise InputError(f"`{name}` must be a whole number of at least 1, not {size!r:.60}.")

    def _choose(self, size: int, task: Task | None, seed: int | None) -> tuple[Task, int]:
        self._check_group("size", size)
        task, drawn = self.draw() if task is None else (task, self._dice.getrandbits(31))
        self._rules.admit(task)
        return task, drawn if seed is None else seed

    def _playing(self, rollout: Rollout) -> Play:
        if (play := self._plays.get(_id_of(rollout))) is None:
            raise InputError(f"{rollout.uid}: this episode has ended. Check `done` before each step.")
        if play.rollout.steps != rollout.steps or play in self._busy:
            raise InputError(f"{rollout.uid}: this rollout has had its step. Pass the one that `step` returned.")
        return play

    async def _advance(self, steps: dict[Play, Callable[[], Awaitable[None]]]) -> list[Rollout]:
        self._busy.update(steps)
        # After a step that was cut off, nobody knows which of its calls ran.
        over = list(steps)
        try:
            await together((step() for step in steps.values()), cancel_on_error=True)
            over = [play for play in steps if play.rollout.done]
        finally:
            self._busy.difference_update(steps)
            await self._drop([play.trial.id for play in over])
        return [play.rollout for play in steps]

    async def _drop(self, ids: list[str]) -> None:
        await together(play.trial.close() for each in ids if (play := self._plays.pop(each, None)))


def _expect(name: str, value: object, kind: Any, wanted: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"`{name}` must be {wanted}, not a {type(value).__name__}.")


def _id_of(rollout: Rollout) -> str:
    if not isinstance(rollout, Rollout):
        raise InputError(f"Expected a rollout, and got a {type(rollout).__name__}. Pass what `reset` returned first.")
    return rollout.id


class Options(TypedDict, total=False):
    config: Config | Path | str | None
    servers: Servers | Path | str | None
    servers_python: Path | str | None
    rules: Rules | None
    seed: int


class Environment(AbstractContextManager["Environment"]):
    """`AsyncEnvironment` for blocking code, in a script or a notebook. It opens at once, and closes at exit."""

    def __init__(self, tasks: Iterable[Task] = (), **options: Unpack[Options]) -> None:
        self._open(AsyncEnvironment(tasks, **options))

    def _open(self, inner: AsyncEnvironment) -> None:
        self._inner = inner
        self._loop = loop = BackgroundLoop("thinkingbox-environment")
        self._close = weakref.finalize(self, lambda: loop.finish(inner.close(), _CLOSING_SECONDS))
        try:
            loop.wait(inner.__aenter__())
        except BaseException:
            self.close()
            raise

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._close()

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        if self._loop.is_current:
            work.close()
            raise InputError(
                "An async policy cannot call its blocking Environment. Use AsyncEnvironment, and await it."
            )
        return self._loop.wait(work)

    def draw(self) -> tuple[Task, int]:
        return self._inner.draw()

    def reset(self, task: Task | None = None, *, seed: int | None = None) -> Rollout:
        """Open one more episode, on `task` or else the next. It is `done` already if its tools could not start."""
        return self._wait(self._inner.reset(task, seed=seed))

    def reset_group(self, size: int, task: Task | None = None, *, seed: int | None = None) -> list[Rollout]:
        """Open episodes that share a task and a seed, each with tools of its own."""
        return self._wait(self._inner.reset_group(size, task, seed=seed))

    def step(self, rollout: Rollout, action: Action | None) -> Rollout:
        """Run the action's calls, or have the user answer it. At the end, grade."""
        return self._wait(self._inner.step(rollout, action))

    def step_many(self, rollouts: Sequence[Rollout], actions: Sequence[Action | None]) -> list[Rollout]:
        """Step them concurrently, passing over those that are done."""
        return self._wait(self._inner.step_many(rollouts, actions))

    def fork(
        self, rollout: Rollout | Trial, n: int = 1, *, step: int | None = None, task: Task | None = None
    ) -> list[Rollout]:
        """Independent copies of an open episode, or of an ended one after `step` replies."""
        return self._wait(self._inner.fork(rollout, n, step=step, task=task))

    def abandon(self, *rollouts: Rollout) -> None:
        """Free their resources without grading."""
        self._wait(self._inner.abandon(*rollouts))

    def roll_out(
        self, policy: Policy | None = None, size: int = 1, task: Task | None = None, *, seed: int | None = None
    ) -> list[Rollout]:
        """Play a group to the end. `policy(rollout)` gives each action; with none, the config's agent plays."""
        return self._wait(self._inner.roll_out(policy, size, task, seed=seed))
