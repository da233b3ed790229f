"""`tb draft` as a function."""

import asyncio
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from thinkingbox.api.arguments import check_cost, check_count
from thinkingbox.api.setup import resolve_config
from thinkingbox.authoring.draft.excerpt import Excerpt
from thinkingbox.authoring.draft.journal import Journal
from thinkingbox.authoring.draft.module import module_source
from thinkingbox.authoring.draft.proposals import instructions, slug
from thinkingbox.authoring.located import world_at
from thinkingbox.config import Config
from thinkingbox.core.background import BackgroundLoop, apart
from thinkingbox.core.errors import InputError
from thinkingbox.core.task import Task
from thinkingbox.core.wording import called_from_python, option
from thinkingbox.files.text import read_text
from thinkingbox.models.names import named_model
from thinkingbox.models.outside import OutsideSettings
from thinkingbox.models.prices import Meter
from thinkingbox.models.settings import BuiltinSettings, LlmSettings
from thinkingbox.resources.sql.world import World
from thinkingbox.run.audit.coverage import Coverage
from thinkingbox.run.audit.playback import play
from thinkingbox.run.drafting.proposer import Proposer
from thinkingbox.run.drafting.purse import Purse
from thinkingbox.run.drafting.report import Drafting
from thinkingbox.run.drafting.rounds import Rounds
from thinkingbox.run.drafting.vetting import Vetter
from thinkingbox.sandbox import Sandbox
from thinkingbox.trial import Runner
from thinkingbox.worlds.world import world_task

_CLOSING_SECONDS = 30


def draft(world: str, policy: str | Path, folder: str | Path, **options: Any) -> Drafting:
    """Have a model write tasks into `folder`, or carry on there. The options are those of `adraft`."""

    async def work() -> Drafting:
        with called_from_python():
            return await adraft(world, policy, folder, **options)

    loop = BackgroundLoop("thinkingbox-drafting")
    try:
        return loop.wait(work())
    finally:
        loop.finish(asyncio.sleep(0), _CLOSING_SECONDS)


async def adraft(
    world: str,
    policy: str | Path,
    folder: str | Path,
    *,
    count: int = 20,
    existing: Iterable[Task] = (),
    agent: str = "agent.py:respond",
    model: str | None = None,
    solver_model: str | None = None,
    user_model: str | None = None,
    base_url: str | None = None,
    config: str | Path | None = None,
    solver_config: str | Path | None = None,
    concurrency: int = 5,
    max_cost: float | None = None,
    estimate: bool = False,
) -> Drafting:
    """`draft`, to be awaited.

    Args:
        world: The `World`, as `file.py:name` or `package.module:name`.
        policy: The file that has the agent's policy.
        count: How many tasks the folder should have. All that pass are kept, so it may get a few more.
        existing: Tasks that you have. New ones aim at what these leave out.
        agent: The function that the test module gates, named like `world`.
        model: The proposer. By default, the agent's model in `config`.
        solver_model: Makes the second attempts. By default, the proposer's model.
        solver_config: Or a config whose agent and user make them.
        user_model: Plays the user in them. By default that of `config`, or else `builtin:facts`.
        max_cost: In US dollars, for all the runs in this folder.
        estimate: Stop after one batch.
    """
    check_count("count", count)
    check_count("concurrency", concurrency)
    check_cost(max_cost)
    folder, policy, existing = Path(folder).expanduser(), Path(policy).expanduser(), list(existing)
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder for the tasks.")
    found, text, source = _world_at(world), read_text(policy), module_source(folder, world, agent, policy)
    if not text.strip():
        raise InputError(f"{policy} is empty. Write the rules that the agent must follow, as numbered clauses.")
    proposing, settings = _models(config, model, solver_config, solver_model, user_model, base_url)
    asked = (proposing, settings.agent_model, settings.user_model)
    if max_cost and (unpriced := next((each.name for each in asked if each and not Meter(each).has_price), None)):
        raise InputError(
            f"{option('--max-cost')} needs prices, and none is known for {unpriced}. "
            "Give it a `price: {input: USD, output: USD}` in the config, per million tokens."
        )
    excerpt = await apart(lambda: Excerpt(found))
    folder.mkdir(parents=True, exist_ok=True)
    module = folder / f"test_{slug(folder.resolve().name)}.py"
    with Journal.open(folder / "journal.jsonl") as journal:
        purse, blank = Purse(journal, max_cost, excerpt.masked), world_task(found, "-", policy=text)
        existing = [task for task in existing if found.name in task.resources and not task.servers]
        async with Sandbox(settings, models=purse.models) as sandbox:
            await sandbox.resources.prepare([blank, *existing])
            vetter = Vetter(Runner(sandbox), found, text, excerpt, proposing.name)
            async with play(sandbox, blank, []) as run:
                vetter.coverage[""] = Coverage.of(blank, run)
            make = purse.models(proposing, sandbox.http, role="proposer")
            proposer = Proposer(sandbox, found, excerpt, make, instructions(found, text, run.episode.tools, excerpt))
            rounds = Rounds(proposer, vetter, purse, folder / "tasks.yaml", concurrency)
            try:
                stopped = await rounds.run(count, existing, pilot=estimate)
            finally:
                if journal.written and not module.exists():
                    module.write_text(source, encoding="utf-8")
    dropped = [each for each in journal.verdicts.values() if each.reason]
    kept = len(journal.verdicts) - len(dropped)
    return Drafting(module, rounds.tasks, kept, dropped, journal.spend, rounds.gaps, stopped)


def _world_at(address: str) -> World:
    if not isinstance(address, str):
        raise InputError('Name the world, as in "shop.py:shop", so that the test module can import it.')
    if not (world := world_at(address)).tools:
        raise InputError(f"{address} has no tools, and a drafted task is made of calls. Add some with @world.tool.")
    return world


def _models(
    config: str | Path | None,
    model: str | None,
    solver_config: str | Path | None,
    solver: str | None,
    user: str | None,
    base_url: str | None,
) -> tuple[LlmSettings, Config]:
    """The proposer, and the config of the second attempts."""
    if not model and not config:
        raise InputError(f"There is no model. Give {option('--model')} PROVIDER/NAME, or {option('--config')}.")
    player = user or (None if config else "builtin:facts")
    settings = resolve_config(config, model, base_url, user_model=player, need_agent=bool(config))
    proposing = settings.agent_model
    assert proposing
    if solver_config:
        settings = resolve_config(solver_config, user_model=user)
    if solver:
        is_alike = not model or solver.partition("/")[0] == model.partition("/")[0]
        settings = settings.with_agent(named_model(solver, base_url if is_alike else None))
    for each in (proposing, settings.agent_model):
        if isinstance(each, BuiltinSettings | OutsideSettings):
            raise InputError(f"{each.name} is no model, and cannot draft or confirm tasks. Name one as PROVIDER/NAME.")
    settings.user_model = settings.user_model or named_model("builtin:facts")
    settings.user_can_end_conversation, settings.judge_model = True, None
    return proposing, settings
