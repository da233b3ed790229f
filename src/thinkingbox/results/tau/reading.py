"""The result files of τ-bench and τ²-bench, translated into our records.

Voice runs keep their verdicts and lose their transcripts, which are stored as audio ticks.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.model import Usage
from thinkingbox.core.trial import Role, Spend
from thinkingbox.files.text import read_text
from thinkingbox.results.tau.rewards import verdict
from thinkingbox.results.tau.turns import read_turns

ORIGIN = "imported_from"
"""The metadata key that names the benchmark a translated record came from."""

_FINISH_REASONS = {
    "user_stop": "user_done",
    "max_steps": "agent_limit",
    "timeout": "agent_limit",
    "context_window_exceeded": "agent_limit",
    "too_many_errors": "agent_error",
    "agent_error": "agent_error",
}


def is_document(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and isinstance(value[0], dict) and {"task_id", "reward", "traj"} <= value[0].keys()
    return isinstance(value, dict) and {"info", "tasks"} <= value.keys() and "uid" not in value


def records(document: Any, path: Path, name: str) -> Iterator[Json]:
    position = 1
    try:
        for record in map(_run, document) if isinstance(document, list) else _simulations(document, path):
            yield record
            position += 1
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        problem = f"it has no {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{name}: trial {position} is not in τ-bench's format ({problem}). Mend or delete it."
        ) from None


def _run(run: Json) -> Json:
    info = run.get("info") or {}
    metadata = {ORIGIN: "tau-bench", "repetition": run.get("trial")}
    costs: dict[Role, float | None] = {"user": info.get("user_cost")}
    record = _record(f"tau-bench:{run['task_id']}", run["traj"], info.get("error"), metadata, costs)
    if info.get("error") is None and run["reward"] is not None:
        # A run is graded when it ends by itself, so one with no grade has used up its steps.
        is_cut = "reward_info" in info and info["reward_info"] is None
        record["test_result"] = verdict(_reward_info(run["reward"], info), "max_steps" if is_cut else None)
        record["finish_reason"] = "agent_limit" if is_cut else "done"
    return record


def _reward_info(reward: float, info: Json) -> Json:
    """In τ²-bench's form. A task with `outputs` reports only on those, so all else that can fail is the database."""
    graded = info.get("reward_info") or {}
    parts = graded.get("info") or {}
    if not parts:
        return {"reward": reward}
    outputs = parts.get("outputs") or {}
    return {
        "reward": reward,
        "reward_basis": ["DB", "COMMUNICATE"],
        "db_check": {"db_match": reward == 1} if all(outputs.values()) else None,
        "action_checks": [
            {"action": {"name": each["name"], "arguments": each["kwargs"]}} for each in graded.get("actions") or ()
        ],
        "communicate_checks": [{"info": text, "met": is_met} for text, is_met in outputs.items()],
    }


def _simulations(document: Json, path: Path) -> Iterator[Json]:
    info = document["info"]
    domain = (info.get("environment_info") or {}).get("domain_name") or "tau2-bench"
    for simulation in document.get("simulations") or _simulation_files(document, path):
        reason = simulation.get("termination_reason", "")
        metadata = {
            ORIGIN: "tau2-bench",
            "scenario": domain,
            "repetition": simulation.get("trial"),
            "execution_time": simulation.get("duration"),
        }
        error, reward_info = reason if reason == "infrastructure_error" else None, simulation.get("reward_info") or {}
        costs: dict[Role, float | None] = {"agent": simulation.get("agent_cost"), "user": simulation.get("user_cost")}
        # τ²-bench does not record what its judge cost.
        costs["judge"] = None if reward_info.get("nl_assertions") else 0.0
        record = _record(f"{domain}:{simulation['task_id']}", simulation.get("messages") or [], error, metadata, costs)
        record["thinkingbox"]["model"] = (info.get("agent_info") or {}).get("llm")
        if error is None and reward_info.get("reward") is not None:
            record["test_result"] = verdict(reward_info, reason)
        yield record | {"finish_reason": _FINISH_REASONS.get(reason, "done")}


def _simulation_files(document: Json, path: Path) -> Iterator[Json]:
    """τ²-bench's other layout: a file per trial, in a folder beside `results.json`."""
    folder = path.parent / "simulations"
    files = sorted(folder.glob("*.json")) if "simulations" not in document else []
    missing = {entry["id"] for entry in document.get("simulation_index") or []} - {file.stem for file in files}
    if missing:
        raise InputError(f"{path}: it lists {folder / min(missing)}.json, which is missing. Copy the whole folder.")
    return (jsonio.loads(read_text(file)) for file in files)


def _record(uid: str, turns: list[Json], error: str | None, metadata: Json, costs: dict[Role, float | None]) -> Json:
    messages, user_calls = read_turns(turns)
    usage = {role: _usage(turns, name) for role, name in (("agent", "assistant"), ("user", "user"))}
    spend = {role: Spend(**vars(Spend.of(usage.get(role, []))) | {"usd": usd}) for role, usd in costs.items()}
    details = {"user_calls": user_calls, "user_usage": usage["user"], "spend": spend}
    record: Json = {"uid": uid, "messages": messages, "metadata": metadata, "usage": usage["agent"]}
    if error is not None:
        record["is_system_error"] = True
        metadata["error"] = {"type": "", "message": error, "tb": ""}
    return record | {"thinkingbox": details}


def _usage(turns: list[Json], role: str) -> list[Usage]:
    return [
        Usage(input_tokens=usage.get("prompt_tokens") or 0, output_tokens=usage.get("completion_tokens") or 0)
        for turn in turns
        if turn["role"] == role and (usage := turn.get("usage"))
    ]
