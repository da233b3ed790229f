"""How often diagnosis and replay find a slip that was put into a task's reference calls on purpose.

    python benchmarks/diagnosis_accuracy.py -d ../thinkingbox-data/dataset -a think --test-list LIST.yaml

The truth is the slip itself, with the server's own hashes, diff and error replies. None of it comes from the code
being measured. A slip after which the hashes still match is no failure, and another is drawn.
"""

import asyncio
import json
import random
import re
from collections import Counter
from dataclasses import dataclass

import click

from thinkingbox.analysis.calls import leaves
from thinkingbox.analysis.diagnosis import describe, diagnose
from thinkingbox.api.setup import make_sandbox
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import select_tasks, selection_options
from thinkingbox.config import Config
from thinkingbox.core.messages import ToolResponse
from thinkingbox.run.audit.mutations import altered
from thinkingbox.run.audit.playback import play
from thinkingbox.run.audit.replay import Replayer

KINDS = ("wrong value", "dropped write", "extra write", "unrecovered error")
DRAWS = 3


@dataclass
class Slip:
    kind: str
    calls: list
    position: int
    """Of the slipped call in the trial, or of the dropped one in the reference."""
    column: str | None = None
    value: object = None


def server_of(effects):
    return next(state for state in effects.values() if "result_db_hash" in state)


def errors_in(run):
    replies = [message.content for message in run.trial.messages if isinstance(message, ToolResponse)]
    return {position for position, reply in enumerate(replies) if reply.startswith('{"error"')}


def other_value(name, value, state, dice):
    if not isinstance(value, str):
        return not value if isinstance(value, bool) else value + dice.randint(1, 9)
    seen = sorted({item for path, item in leaves(state) if path[-1] == name and isinstance(item, str)} - {value})
    return dice.choice(seen) if seen else None


def draw(kind, calls, writes, state, dice):
    at = dice.choice(writes)
    before, call, after = calls[:at], calls[at], calls[at + 1 :]
    if kind == "dropped write":
        return Slip(kind, before + after, at)
    fields = [
        (path, value)
        for path, value in leaves(call.arguments)
        if value is not None and isinstance(path[-1], str) and path[-1] not in ("action", "table")
    ]
    ids = [(path, value) for path, value in fields if re.search("(^|_)(id|reference|email|code)$", path[-1])]
    if kind == "unrecovered error":
        path, _ = dice.choice(ids or fields)
        return Slip(kind, [*before, altered(call, path, dice.choice(["X-404", {"no": "such"}])), *after], at)
    if kind == "extra write":
        if "id" in call.arguments:
            table = next((rows for name, rows in state.items() if name.endswith(str(call.arguments.get("table")))), [])
            call = altered(call, ("id",), other_value("id", call.arguments["id"], table, dice))
        place = dice.randint(at + 1, len(calls))
        return Slip(kind, [*calls[:place], call, *calls[place:]], place)
    # An argument that chooses the row is left alone: changing it makes one write missing and another extra.
    values = [(path, value) for path, value in fields if len(path) > 1 or (path, value) not in ids]
    options = [(path, other_value(path[-1], value, state, dice)) for path, value in values if " " not in str(value)]
    if not (options := [(path, value) for path, value in options if value is not None]):
        return None
    path, value = dice.choice(options)
    return Slip(kind, [*before, altered(call, path, value), *after], at, path[-1], value)


def is_as_meant(slip, run, reference_errors):
    state, errors = server_of(run.effects), errors_in(run)
    if state["result_db_hash"] == state["golden_db_hash"]:
        return False
    if slip.kind == "unrecovered error":
        return slip.position in errors
    return slip.kind == "dropped write" or len(errors) == reference_errors


def score(slip, state, diagnosis, found):
    """Whether the finding, and the call, are right. `found` holds each difference with the call named for it."""
    if slip.kind == "unrecovered error":
        return diagnosis.signature == "tool_usage", diagnosis.failed_call == slip.position
    tables = {re.split(r"[\[.]", entry["path"])[0] for entry in state["diff"]}
    right_tables = {difference.table for difference, _ in found} == tables
    kinds = {"dropped write": ["missing"], "extra write": ["extra"], "wrong value": ["wrong", "extra"]}[slip.kind]
    fitting = [(difference, call) for difference, call in found if difference.kind in kinds]
    # Where the server itself names the slipped column, the finding must be about that column.
    if any(entry["path"].endswith(f".{slip.column}") for entry in state["diff"]):
        fitting = [(difference, call) for difference, call in found if difference.column == slip.column]
    earliest = min((call for _, call in fitting if call is not None), default=None)
    return right_tables and bool(fitting), earliest == slip.position


async def measure(sandbox, task, seed, counts):
    async with play(sandbox, task, task.reference, watch=True) as reference:
        steps = [(at, server_of(before), server_of(after)) for at, before, after in reference.history.steps()]
    writes = [at for at, before, after in steps if before["result_db_hash"] != after["result_db_hash"]]
    state, dice = server_of(reference.effects)["result_db_state"], random.Random(f"{seed} {task.uid}")
    replayer = Replayer(sandbox, task)
    for kind in KINDS if writes else ():
        for slip in filter(None, (draw(kind, task.reference, writes, state, dice) for _ in range(DRAWS))):
            async with play(sandbox, task, slip.calls) as run:
                if not is_as_meant(slip, run, len(errors_in(reference))):
                    continue
                await run.grade()
            diagnosis, replay = diagnose(run.trial), await replayer.replay(run.trial)
            recorded = list(zip(diagnosis.differences, diagnosis.guilty_calls, strict=True))
            traced = [(t.difference, t.due_from if kind == "dropped write" else t.written_by) for t in replay.traced]
            counts[kind, "trials"] += 1
            for method, found in (("record", recorded), ("replay", traced)):
                finding, call = score(slip, server_of(run.effects), diagnosis, found)
                counts[kind, f"{method}: finding"] += finding
                counts[kind, f"{method}: both"] += finding and call
                if not (finding and call) and (method == "replay" or kind != "dropped write"):
                    shown = [(difference.kind, describe(difference), at) for difference, at in found[:5]]
                    miss = [
                        method,
                        kind,
                        task.uid,
                        slip.position,
                        slip.column,
                        slip.value,
                        diagnosis.failed_call,
                        shown,
                    ]
                    click.echo(f"Missed: {json.dumps(miss)}", err=True)
            break


async def measure_all(sandbox, tasks, trials, seed):
    counts, waiting = Counter(), iter(tasks)

    async def work():
        for task in waiting:
            if sum(counts[kind, "trials"] for kind in KINDS) >= trials:
                return
            await measure(sandbox, task, seed, counts)

    async with sandbox:
        await sandbox.prepare(tasks)
        await asyncio.gather(*(work() for _ in range(3)))
    return counts


@click.command()
@selection_options
@sandbox_options
@click.option("--trials", default=200, show_default=True, help="Stop taking tasks after this many trials.")
@click.option("--seed", default=0, show_default=True)
def main(servers, servers_python, trials, seed, **selection):
    tasks = sorted((task for task in select_tasks(**selection) if task.reference), key=lambda task: task.uid)
    random.Random(seed).shuffle(tasks)
    sandbox = make_sandbox(Config(), selection["dataset"], servers, servers_python)
    counts = asyncio.run(measure_all(sandbox, tasks, trials, seed))
    columns = ["trials", "record: finding", "record: both", "replay: finding", "replay: both"]
    rows = [[kind, *(counts[kind, column] for column in columns)] for kind in KINDS]
    rows.append(["all", *(sum(counts[kind, column] for kind in KINDS) for column in columns)])
    for row in [["slip", *columns], *rows]:
        click.echo("".join(f"{cell!s:<19}" for cell in row).rstrip())


if __name__ == "__main__":
    main()
