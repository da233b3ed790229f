import pytest

from thinkingbox.core.jsonio import Repeated, dumps, dumps_strict, loads


@pytest.mark.parametrize(("text", "sent"), [("é", "é"), ("\ud800", "\ufffd")])
def test_a_request_has_null_where_a_state_keeps_nan(text, sent):
    value = {"n": [float("nan"), 2**70], "text": text}
    assert dumps_strict(value).decode() == f'{{"n":[null,{2**70}],"text":"{sent}"}}'
    assert dumps(value).decode() == f'{{"n":[NaN,{2**70}],"text":"{sent}"}}'


@pytest.mark.parametrize("rest", [{}, {"model": "m", "messages": [{"content": "}"}]}])
def test_tools_that_are_serialised_once_give_the_same_request(rest):
    request = {"tools": Repeated([{"name": "é"}])} | rest
    assert [loads(dumps_strict(request)) for _ in range(2)] == [request, request]
