"""Two runs and the gate's verdict as blocks, CSV rows and JUnit cases."""

from collections.abc import Iterator
from typing import Any

from thinkingbox.analysis.comparison import Pair, Side
from thinkingbox.analysis.gate import Gate
from thinkingbox.analysis.summary import TrialCounts
from thinkingbox.cli.views.gating import JUNIT_STATUS, MOST_LISTED
from thinkingbox.cli.views.output import Block, Case, Table
from thinkingbox.core.text import count

_ROLES = ("baseline", "candidate")
_SIDE_COLUMNS = ("runs", "passed", "failed", "error", "success", "ci_low", "ci_high", "scripted")
PAIR_COLUMNS = ["uid", *(f"{role}_{column}" for role in _ROLES for column in _SIDE_COLUMNS), "p_better", "p_lift"]


def pair_table(rows: list[Pair], lift: float) -> Block:
    if not rows:
        return ["No task is in both runs and graded in either."]
    columns = [
        "Test Case ID",
        *(f"{role.capitalize()} Runs Pass Fail Error" for role in _ROLES),
        *(f"{role.capitalize()} Success% (95% CI)" for role in _ROLES),
        "P(pCand > pBase)",
        f"P(pCand - pBase) > {lift:.1%}",
    ]
    cells = [
        [
            row.uid,
            *(f"{side.runs}/{side.passed}/{side.failed}/{side.error}" for side in (row.baseline, row.candidate)),
            *map(_success, (row.baseline, row.candidate)),
            *("n/a" if chance is None else f"{chance:.2%}" for chance in (row.p_better, row.p_lift)),
        ]
        for row in rows
    ]
    return Table("Comparison between base and candidate", columns, cells)


def _success(side: Side) -> str:
    return f"{side.success:.2%} ({side.ci[0]:.2%} , {side.ci[1]:.2%})" if side.ci else "n/a"


def pair_record(row: Pair, counts: dict[str, TrialCounts]) -> dict[str, Any]:
    record = dict(row)
    for role in _ROLES:
        side: Side = getattr(row, role)
        low, high = side.ci or (None, None)
        fields = {**dict(side), "ci_low": low, "ci_high": high, "scripted": bool(counts[role].scripted)}
        record |= {f"{role}_{name}": value for name, value in fields.items()}
    return record


def _gate_lines(gate: Gate) -> list[str]:
    lines = [f"Gate: {'REGRESSION' if gate.verdict == 'fail' else gate.verdict.upper()}"]
    if gate.lift is not None and gate.lift_ci:
        low, high = gate.lift_ci
        tasks = count(gate.paired_tasks, "task")
        lines.append(
            f"  {gate.figure} went from {gate.baseline:.3f} to {gate.candidate:.3f} on {tasks}: "
            f"lift {100 * gate.lift:+.1f} points (95% interval {100 * low:+.1f} to {100 * high:+.1f})."
        )
    return lines + [f"  {reason}" for reason in gate.reasons]


def gate_blocks(gate: Gate) -> list[Block]:
    blocks: list[Block] = [_gate_lines(gate)]
    if drops := gate.regressed_tasks:
        most = max(MOST_LISTED, sum(drop.beyond_chance for drop in drops))
        rows = [
            [
                drop.uid,
                *("{}/{}".format(*side) for side in (drop.baseline, drop.candidate)),
                f"{drop.p_value:.2g}",
                "yes" if drop.beyond_chance else "no",
            ]
            for drop in drops[:most]
        ]
        title = "Tasks that regressed" + (f" (the clearest {most} of {len(drops)})" if len(drops) > most else "")
        blocks.append(Table(title, ["Task", "Baseline", "Candidate", "p", "Beyond chance"], rows))
    return blocks


def gate_cases(gate: Gate) -> Iterator[Case]:
    """The verdict and the tasks behind it. None of them fails unless the gate does."""
    yield Case("no regression", JUNIT_STATUS[gate.verdict], " ".join(map(str.strip, _gate_lines(gate)[1:])))
    for drop in gate.regressed_tasks if gate.verdict == "fail" else []:
        message = "Passed {} of {} before, and {} of {} now.".format(*drop.baseline, *drop.candidate)
        yield Case(drop.uid, "failure", message)
    for uid in gate.unpaired_tasks:
        yield Case(uid, "error" if gate.verdict == "undecided" else "skipped", "Not graded in both runs.")
