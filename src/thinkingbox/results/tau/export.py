"""Our trials of τ²-bench's tasks, as one of its result files."""

from collections.abc import Iterable
from datetime import datetime, timedelta

from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.core.task import TAU2
from thinkingbox.core.trial import Trial
from thinkingbox.diff.values import instant
from thinkingbox.results.tau.rewards import REWARD, TERMINATION
from thinkingbox.results.tau.turns import turns_of


def as_document(trials: Iterable[Trial]) -> Json:
    """The file has one domain and one agent, so trials that differ in those are refused."""
    tasks: dict[str, Json] = {}
    simulations: list[Json] = []
    settings: set[tuple[object, ...]] = set()
    info = None
    for trial in trials:
        if not str(trial.metadata.get("suite")).startswith(f"{TAU2}/") or trial.thinkingbox.fork:
            raise InputError(f"{trial.uid} is no trial of a run with --suite tau2/DOMAIN, so it has no such form.")
        settings.add((trial.metadata.get("scenario"), trial.metadata.get("retrieval"), trial.thinkingbox.model))
        if len(settings) > 1:
            raise InputError(f"{trial.uid} is of another domain or agent than the trials before it. Export each apart.")
        context = trial.stored_context()
        if setup := context and context.init_result.get(TAU2):
            tasks[setup["task"]["id"]] = setup["task"]
            info = info or _info(trial, setup)
        simulations.append(_simulation(trial, len(simulations), context.effects[TAU2] if context else {}))
    if info is None:
        raise InputError("There is no finished trial to export.")
    info["num_trials"] = 1 + max(each["trial"] for each in simulations)
    return {"info": info, "tasks": list(tasks.values()), "simulations": simulations}


def _info(trial: Trial, setup: Json) -> Json:
    return {
        "git_commit": setup["commit"],
        "max_steps": setup["max_steps"],
        "max_errors": setup["max_errors"],
        "user_info": {"implementation": "user_simulator" if setup["user"] else "script", "llm": setup["user"]},
        "agent_info": {"implementation": "thinkingbox", "llm": trial.thinkingbox.model},
        "environment_info": {"domain_name": trial.metadata["scenario"], "policy": setup["policy"]},
        "retrieval_config": trial.metadata.get("retrieval"),
    }


def _simulation(trial: Trial, number: int, effects: Json) -> Json:
    """A record has no time for each trial or message, so they all bear that of the run's start."""
    began, seconds = instant(trial.metadata.get("run_start_dt")) or datetime.now(), trial.metadata.get("execution_time")
    stamp, is_error = began.isoformat(), trial.outcome == "error"
    return {
        "id": trial.thinkingbox.id or str(number),
        "task_id": trial.uid.partition(":")[2],
        "trial": trial.metadata.get("repetition", 0),
        "timestamp": stamp,
        "start_time": stamp,
        "end_time": (began + timedelta(seconds=seconds or 0)).isoformat(),
        "duration": seconds or 0,
        TERMINATION: "infrastructure_error" if is_error or not effects else effects[TERMINATION],
        "agent_cost": trial.spend("agent").usd,
        "user_cost": trial.spend("user").usd,
        REWARD: trial.test_result.metadata.get(REWARD) if trial.test_result and not is_error else None,
        "messages": [turn | {"turn_idx": at, "timestamp": stamp} for at, turn in enumerate(turns_of(trial))],
    }
