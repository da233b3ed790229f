"""Forks of an episode that is in flight. Its instances are copied if all can be, and otherwise it is replayed.

There is no mixture, since a server that makes its calls again may write to the database as it does so.
"""

from collections.abc import Awaitable, Callable
from functools import partial

from thinkingbox.core.jsonio import Json
from thinkingbox.diff.changes import changes_in
from thinkingbox.diff.clock import real_time
from thinkingbox.episode import Episode
from thinkingbox.forking.renaming import Renaming
from thinkingbox.forking.replay import Replay, forkable
from thinkingbox.resources.instances import Instances

Move = Callable[[Episode], Awaitable[None]]


async def way_to(original: Episode) -> Move:
    """The move that brings a new episode of the same task to where this one stands, for as long as it stands there."""
    instances = forkable(original)
    can_copy = all([await each.can_be_copied() for each in instances.by_name.values()])
    return partial(_copy if can_copy and not await _has_kept_an_address(original, instances) else _replay, original)


async def inherit(move: Move, fork: Episode) -> None:
    """A fork's first move. What was said up to there is another trial's doing, and was paid for by it."""
    try:
        await move(fork)
    finally:
        fork.state.inherited_replies = fork.state.replies
        fork.state.inherited_exchanges = len(fork.state.user_exchanges)


async def _copy(original: Episode, fork: Episode) -> None:
    await forkable(fork).copy_from(forkable(original))
    fork.copy_from(original)


async def _replay(original: Episode, fork: Episode) -> None:
    theirs, own = forkable(original), forkable(fork)
    age = real_time() - theirs.clock.began
    renaming = Renaming(age, age=age)
    renaming.move(zip(_addresses(theirs), _addresses(own), strict=True))
    replay = Replay(fork, original.trial, renaming)
    await replay.start()
    while not replay.is_at_end:
        await replay.step()
    replay.check_changes(await _changes(theirs), await _changes(own), "A tool wrote something else this time")
    fork.count_as(original)
    # The agent may have worked out a time from one that it was told earlier.
    own.clock = theirs.clock


async def _changes(instances: Instances) -> list[Json]:
    changes = changes_in(await instances.delta(), instances.schema, instances.ignored, instances.clock.stopped())
    return [each.shown() for each in changes]


def _addresses(instances: Instances) -> list[str]:
    found = (each for instance in instances.brought for each in instance.addresses.items())
    return [address for name, address in found if name.endswith(("_url", "_path"))]


async def _has_kept_an_address(episode: Episode, instances: Instances) -> bool:
    """A copied row or message that names the original's folder would lead a fork's tools there."""
    if not (addresses := _addresses(instances)):
        return False
    kept = repr([episode.trial.timeline(), await instances.delta(())])
    return any(address in kept for address in addresses)
