"""Plays scripted conversations through τ²-bench's own runner, in its own Python. `run.py` starts it.

Only the call to a provider is replaced. It reads the conversations from one file and writes its answers to another.
"""

import json
import sys
import time

from litellm import ModelResponse
from loguru import logger
from tau2.data_model.simulation import TextRunConfig
from tau2.data_model.tasks import Task
from tau2.runner.build import _build_env_kwargs, build_text_orchestrator
from tau2.runner.simulation import run_simulation
from tau2.utils import llm_utils

from scripts import Models, digest


def play(job: dict, conversation: dict) -> dict:
    models = Models(conversation)

    def completion(model: str, messages: list[dict], tools: list[dict] | None, **_: object) -> ModelResponse:
        heard = [
            [
                m["role"],
                m["content"] or "",
                [[c["name"], json.loads(c["function"]["arguments"])] for c in m.get("tool_calls") or ()],
            ]
            for m in messages
        ]
        offered = [[each["function"][key] for key in ("name", "description", "parameters")] for each in tools or ()]
        text, calls = models.reply(model if model in ("agent", "user") else "judge", heard, offered)
        made = [
            {"id": f"call_{n}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
            for n, (name, arguments) in enumerate(calls)
        ]
        return ModelResponse(choices=[{"message": {"role": "assistant", "content": text, "tool_calls": made or None}}])

    llm_utils.completion, llm_utils.get_response_cost = completion, lambda _: 0.0
    config = TextRunConfig(domain=job["domain"], llm_agent="agent", llm_user="user", retrieval_config=job["retrieval"])
    task, began = Task.model_validate(conversation["task"]), time.process_time()
    try:
        run = run_simulation(build_text_orchestrator(config, task), env_kwargs=_build_env_kwargs(config, task))
        reward, ending = run.reward_info.model_dump(mode="json"), run.termination_reason.value
        answer = {"reward_info": reward, "termination_reason": ending}
    except ValueError as error:
        answer = {"error": f"τ²-bench raised ValueError: {error}"}
    return answer | {"seconds": time.process_time() - began, "requests": digest(models.requests)}


if __name__ == "__main__":
    logger.remove()
    with open(sys.argv[1]) as file:
        job = json.load(file)
    play(job, job["conversations"][0])
    start = time.process_time()
    answers = [play(job, each) for each in job["conversations"]]
    with open(sys.argv[2], "w") as file:
        json.dump({"start": start, "answers": answers}, file)
