import pytest

from thinkingbox.core.jsonio import Repeated, dumps, dumps_strict, loads
from thinkingbox.core.messages import EpisodeTools, ToolDef
from thinkingbox.models import chat
from thinkingbox.models.settings import ChatSettings


@pytest.mark.parametrize(("text", "sent"), [("é", "é"), ("\ud800", "\ufffd")])
def test_a_request_has_null_where_a_state_keeps_nan(text, sent):
    value = {"n": [float("nan"), 2**70], "text": text}
    assert dumps_strict(value).decode() == f'{{"n":[null,{2**70}],"text":"{sent}"}}'
    assert dumps(value).decode() == f'{{"n":[NaN,{2**70}],"text":"{sent}"}}'


@pytest.mark.parametrize("rest", [{}, {"model": "m", "messages": [{"content": "}"}]}])
def test_tools_that_are_serialised_once_give_the_same_request(rest):
    request = {"tools": Repeated([{"name": "é"}])} | rest
    assert [loads(dumps_strict(request)) for _ in range(2)] == [request, request]


def test_episodes_share_a_translation_of_their_tools_only_while_those_are_the_same():
    settings = ChatSettings(deployment="m", endpoint_url="http://localhost/v1/chat/completions")
    first, other = (ToolDef(name="find", description="", input_schema={"required": [key]}) for key in "ab")

    def sent(tools):
        request = loads(dumps_strict(chat.encode(settings, [], tools)))
        return [each["function"]["parameters"]["required"] for each in request["tools"]]

    tools = EpisodeTools([first])
    assert [sent(tools), sent(EpisodeTools([other]))] == [[["a"]], [["b"]]]
    tools.append(other)
    assert sent(tools) == [["a"], ["b"]]
