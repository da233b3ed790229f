"""Reasoning that arrives inside a reply's text, between `<think>` tags.

`split` moves it into a `think` message, which no simulated user or test takes for speech.
`rejoin` restores the text as the model wrote it, for the next request.
"""

import re
from collections import deque
from collections.abc import Sequence

from thinkingbox.core.jsonio import Json
from thinkingbox.core.messages import MessageT, Text

_KEY = "inline"
# A tag in backticks is being talked about.
_TAG = re.compile(r"`(?:<think>[^`\n]*</think>|</?think>)`|<(/?)think>")
_BETWEEN_WORDS = re.compile(r"(?<=\w )</think>(?= [a-z]|[.,;])")


def split(messages: Sequence[MessageT]) -> list[MessageT]:
    return [piece for message in messages for piece in _pieces(message)]


def _separate(text: str) -> tuple[str, str] | None:
    """The reasoning and the speech, if there is any reasoning."""
    if "think>" not in text:
        return None
    thoughts: list[str] = []
    speech: list[str] = []
    position, opening = 0, None
    for tag in _TAG.finditer(text):
        if tag[1] is None or (not opening and _BETWEEN_WORDS.match(text, tag.start())):
            continue
        if tag[1]:
            # Many chat templates write the opening tag themselves, so the reply holds only the closing one.
            speech.append(text[position : opening.start()] if opening else "")
            thoughts.append(text[opening.end() if opening else position : tag.start()])
            position, opening = tag.end(), None
        else:
            opening = opening or tag
    if opening and text[position : opening.start()].rpartition("\n")[2].strip():
        # A tag in mid-sentence that is never closed is a word. One that starts a line is reasoning cut short.
        opening = None
    if opening:
        thoughts.append(text[opening.end() :])
    speech.append(text[position : opening.start() if opening else None])
    return ("\n".join(thought.strip() for thought in thoughts), "".join(speech).lstrip()) if thoughts else None


def _pieces(message: MessageT) -> list[MessageT]:
    if not (isinstance(message, Text) and message.is_visible and (parts := _separate(message.content))):
        return [message]
    thought, speech = parts
    head = message.content.removesuffix(speech)
    before, found, after = head.partition(thought) if thought else (head, "", "")
    regular = found == thought and head + speech == message.content
    note: Json = {"before": before, "after": after} if regular else {"whole": message.content}
    if not speech:
        alone = message.metadata | {"tag": "think", _KEY: note | {"alone": True}}
        return [Text(role="assistant", content=thought, metadata=alone)]
    return [
        Text(role="assistant", content=thought, metadata={"tag": "think", _KEY: note}),
        Text(role=message.role, content=speech, metadata=message.metadata),
    ]


def rejoin(messages: Sequence[MessageT]) -> list[MessageT]:
    result: list[MessageT] = []
    waiting = deque(messages)
    while waiting:
        message = waiting.popleft()
        if isinstance(message, Text) and isinstance(note := message.metadata.get(_KEY), dict):
            last: MessageT = message
            speech, following = "", waiting[0] if waiting else None
            if not note.get("alone") and isinstance(following, Text) and following.role == "assistant":
                last, speech = waiting.popleft(), following.content
            whole = note.get("whole") or f"{note.get('before', '')}{message.content}{note.get('after', '')}{speech}"
            message = Text(role="assistant", content=whole, metadata=last.metadata | {"tag": "text"})
        result.append(message)
    return result
