"""An agent that does again what a recorded one did, to show that a task fails it."""

from pathlib import Path

from thinkingbox.agents.turn import AgentFunction, Turn
from thinkingbox.core import jsonio
from thinkingbox.core.errors import InputError
from thinkingbox.core.jsonio import Json
from thinkingbox.files.text import read_text
from thinkingbox.models.calls import read_arguments


def recorded_agent(file: str | Path) -> AgentFunction:
    """`file` has Chat Completions `messages`. The agent makes all their calls in its first turn, and says their words.

    So it still does all that it did if the user's later lines are taken out of the task.
    """
    calls: list[tuple[str, Json]] = []
    words: list[str] = []
    text = read_text(Path(file))
    try:
        for message in jsonio.loads(text)["messages"]:
            if message["role"] == "assistant":
                functions = [call["function"] for call in message.get("tool_calls") or ()]
                calls += [(each["name"], read_arguments(each["arguments"])[0]) for each in functions]
                words += [str(message["content"])] if message.get("content") else []
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{file}: this is not a JSON object with Chat Completions `messages`.") from None

    def respond(turn: Turn) -> str:
        if turn.memory:
            return "Done."
        turn.memory["has_acted"] = True
        for name, arguments in calls:
            if name in turn.tools:
                turn.tools[name](**arguments)
        return "\n\n".join(words) or "Done."

    return respond
