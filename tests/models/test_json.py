import pytest

from thinkingbox.core.jsonio import dumps, dumps_strict


@pytest.mark.parametrize(("text", "sent"), [("é", "é"), ("\ud800", "\ufffd")])
def test_a_request_has_null_where_a_state_keeps_nan(text, sent):
    value = {"n": [float("nan"), 2**70], "text": text}
    assert dumps_strict(value).decode() == f'{{"n":[null,{2**70}],"text":"{sent}"}}'
    assert dumps(value).decode() == f'{{"n":[NaN,{2**70}],"text":"{sent}"}}'
