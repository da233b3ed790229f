"""Serves the shop, plays it through OpenEnv's own client, and prints what came back."""

import asyncio
import json
import socket

import uvicorn
from openenv import GenericEnvClient
from shop import tasks

from thinkingbox.train.openenv import create_app


def call(order_id):
    function = {"name": "refund", "arguments": json.dumps({"order_id": order_id})}
    return {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "c1", "type": "function", "function": function}],
    }


async def play(url, actions, **reset):
    async with GenericEnvClient(base_url=url) as client:
        try:
            result = await client.reset(**reset)
            for action in actions:
                result = await client.step(action)
        except RuntimeError as error:
            return {"error": str(error)}
        return {**result.observation, "reward": result.reward, "done": result.done}


async def main():
    listener = socket.create_server(("127.0.0.1", 0))
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    server = uvicorn.Server(uvicorn.Config(create_app(tasks, config="config.json"), log_level="critical"))
    serving = asyncio.create_task(server.serve([listener]))
    ask, done = {"content": "Which order?"}, {"content": "That is all. <DONE>"}
    plays = {
        "right": play(url, [ask, call(7), done], uid="desk"),
        "wrong": play(url, [ask, call(8), done], seed=3),
        "stopped": play(url, [ask, {"stop": True}], seed=2),
        "unfinished": play(url, [call(7)]),
        "unknown": play(url, [], uid="lump"),
        "late": play(url, [done, done]),
    }
    print(json.dumps(dict(zip(plays, await asyncio.gather(*plays.values()), strict=True))))
    server.should_exit = True
    await serving


asyncio.run(main())
