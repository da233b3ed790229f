"""A diagnosis in words. People count calls from 1."""

from collections.abc import Sequence
from typing import Any

from thinkingbox.analysis.diagnosis import SIGNATURES, Diagnosis, describe
from thinkingbox.core.messages import ToolCall, calls_in
from thinkingbox.core.trial import Trial
from thinkingbox.diff.difference import Difference

_MOST_DIFFERENCES = 40


def name_call(calls: Sequence[ToolCall], position: int) -> str:
    return f"call {position + 1} ({calls[position].name})"


def counted(position: int | None) -> int | None:
    return None if position is None else position + 1


def headline(trial: Trial, diagnosis: Diagnosis) -> list[str]:
    if diagnosis.signature is None:
        return []
    silent = "; silent: it ended as if done" if diagnosis.silent else ""
    lines = [f"Signature: {SIGNATURES[diagnosis.signature]}{silent}", f"Cause: {diagnosis.cause}"]
    if diagnosis.failed_call is not None:
        lines.append(f"Unrecovered error: {name_call(calls_in(trial.messages), diagnosis.failed_call)}")
    return lines + diagnosis.notes


def difference_lines(differences: Sequence[Difference], remarks: Sequence[str]) -> list[str]:
    lines = [
        f"{difference.kind:<7}  {describe(difference)}" + (f"  <- {remark}" if remark else "")
        for difference, remark in zip(differences[:_MOST_DIFFERENCES], remarks, strict=False)
    ]
    rest = len(differences) - len(lines)
    return lines + [f"and {rest:,} more; `tb diagnose -f json` has them all"] * bool(rest)


def diagnosis_lines(trial: Trial, diagnosis: Diagnosis) -> list[str]:
    calls = calls_in(trial.messages)
    remarks = [
        f"the user's {tool}" if tool else "" if position is None else name_call(calls, position)
        for position, tool in zip(diagnosis.guilty_calls, diagnosis.guilty_user_tools, strict=True)
    ]
    return headline(trial, diagnosis) + difference_lines(diagnosis.differences, remarks)


def diagnosis_json(diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        "signature": diagnosis.signature,
        "cause": diagnosis.cause,
        "silent": diagnosis.silent,
        "failed_call": counted(diagnosis.failed_call),
        "notes": diagnosis.notes,
        "differences": [
            difference.model_dump() | {"call": counted(position)} | ({"user_tool": tool} if tool else {})
            for difference, position, tool in zip(
                diagnosis.differences, diagnosis.guilty_calls, diagnosis.guilty_user_tools, strict=True
            )
        ],
    }
