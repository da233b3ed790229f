"""`tb check`."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from thinkingbox.cli.options.common import batch_size_option, format_option
from thinkingbox.cli.options.models import config_option
from thinkingbox.cli.options.sandbox import sandbox_options
from thinkingbox.cli.options.tasks import agent_or_default, dataset_or_default, select_tasks, selection_options
from thinkingbox.cli.views.output import Block, print_json, print_markdown, print_text
from thinkingbox.core.errors import ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.core.text import count
from thinkingbox.run.audit.findings import Finding, Kind

if TYPE_CHECKING:
    from thinkingbox.run.audit.checks import TaskAudit


@click.command()
@selection_options
@sandbox_options
@config_option
@click.option(
    "--mutations",
    metavar="N",
    type=click.IntRange(min=0),
    default=5,
    show_default=True,
    help="Mutations of each task's reference to try.",
)
@click.option("--all-mutations", is_flag=True, help="Try every mutation.")
@click.option("--seed", metavar="N", type=int, default=0, show_default=True, help="Chooses the mutations.")
@click.option(
    "--ignore",
    type=click.Choice(list(Kind.__members__)),
    metavar="KIND",
    multiple=True,
    help=f"Leave out this kind of finding. Repeatable. One of {', '.join(Kind.__members__)}.",
)
@batch_size_option("Tasks")
@format_option("json", "markdown")
def command(
    servers: Path | None,
    servers_python: str | None,
    config: Path | None,
    mutations: int,
    all_mutations: bool,
    seed: int,
    ignore: tuple[str, ...],
    batch_size: int,
    output_format: str,
    **selection: Any,
) -> None:
    """Audit tasks with no model: do their tests tell right from wrong? Exits 3 on any finding.

    By default it takes every test of ./dataset, with the dataset's only agent or else base.
    """
    from thinkingbox.api.audits import audit_tasks
    from thinkingbox.api.setup import make_sandbox
    from thinkingbox.cli.running import Interrupted, run
    from thinkingbox.config import Config, load_config

    selection = _with_defaults(**selection)
    tasks = select_tasks(**selection)
    # Not even the judge is read. It would be asked about a script's words, which says nothing about the test.
    models = ["orchestrator", "agent_model", "user_model", "judge_model"]
    settings = load_config(config, without=models) if config else Config()
    sandbox = make_sandbox(settings, selection["dataset"], servers, servers_python)
    done: dict[int, TaskAudit] = {}
    try:
        run(audit_tasks(sandbox, tasks, done, None if all_mutations else mutations, seed, batch_size))
    except Interrupted:
        if not done:
            raise
    audits = [done[index] for index in sorted(done)]
    findings = [
        Finding(each.uid, each.kind, redact(each.message), each.call)
        for audit in audits
        for each in audit.findings
        if each.kind not in ignore
    ]
    if output_format == "json":
        print_json(_as_json(audits, findings))
    else:
        (print_text if output_format == "table" else print_markdown)(_blocks(audits, findings))
    if len(audits) < len(tasks):
        raise ThinkingBoxError(f"Interrupted after {len(audits):,} of {count(len(tasks), 'task')}.")
    if findings:
        sys.exit(3)


def _with_defaults(dataset: Path | None, agent: str | None, inputs: Path | None, **rest: Any) -> dict[str, Any]:
    from thinkingbox.datasets.select import is_hydrated

    if rest["suite"] is None and not (inputs and is_hydrated(inputs)):
        dataset = dataset_or_default(dataset)
        agent = agent_or_default(dataset, agent)
        if inputs is None and rest["name"] is None and rest["test_list"] is None:
            inputs = dataset / "test_case"
    return {"dataset": dataset, "agent": agent, "inputs": inputs, **rest}


def _as_json(audits: "list[TaskAudit]", findings: list[Finding]) -> dict[str, Any]:
    from thinkingbox.run.audit.coverage import gaps

    left_out: dict[str, list[str]] = {}
    for audit in audits:
        for reason in audit.left_out:
            left_out.setdefault(reason, []).append(audit.uid)
    return {
        "tasks": len(audits),
        "runs": sum(audit.runs for audit in audits),
        "mutations_tried": sum(audit.mutations for audit in audits),
        "mutations_untried": sum(audit.untried for audit in audits),
        "counts": Counter(finding.kind for finding in findings),
        "findings": findings,
        "left_out": left_out,
        "not_exercised": gaps(audit.coverage for audit in audits if audit.coverage),
    }


def _blocks(audits: "list[TaskAudit]", findings: list[Finding]) -> list[Block]:
    blocks: list[Block] = []
    for kind in Kind:
        if found := [finding for finding in findings if finding.kind == kind.name]:
            tasks = count(len({finding.uid for finding in found}), "task")
            blocks.append(
                [f"{kind.value} ({kind.name}, {tasks})", *(f"  {each.uid}: {each.message}" for each in found)]
            )
    totals = _as_json(audits, findings)
    for scenario, reach in totals["not_exercised"].items():
        blocks.append([f"Not exercised in {scenario}", *(f"  {line}" for line in reach.lines())])
    outcome = f"{count(len(findings), 'finding')} in {count(len({finding.uid for finding in findings}), 'task')}"
    summary = [
        f"Checked {count(len(audits), 'task')} in {count(totals['runs'], 'run')}: "
        f"{outcome if findings else 'no findings'}."
    ]
    if untried := totals["mutations_untried"]:
        summary.append(f"  Tried {count(totals['mutations_tried'], 'mutation')}; --all-mutations adds {untried:,}.")
    summary += [
        f"  Checks were left out of {count(len(uids), 'task')}: {why}." for why, uids in totals["left_out"].items()
    ]
    return [*blocks, summary]
