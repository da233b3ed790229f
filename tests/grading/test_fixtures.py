import asyncio
import socket
from contextlib import contextmanager

import pytest

from tests.endpoint import Raw
from tests.grading.conftest import task_of
from thinkingbox.common import SessionClientFixture, TestContext
from thinkingbox.core.errors import Fault
from thinkingbox.core.toolbox import SERVER_TOOL
from thinkingbox.grading.grader import Grader
from thinkingbox.resources.mcp.host import LocalHost
from thinkingbox.resources.mcp.servers import Servers

HERE = "tests.grading.factories"


def fixtures(**types):
    return {name: {"type": f"{HERE}.{kind}"} for name, kind in types.items()}


def test_fixtures_are_built_once_before_the_file_runs_and_closed_in_reverse(grade):
    code = f"""
        from {HERE} import built
        at_import = list(built)

        def check(outer, inner, /, optional=5, *, x, other=6):
            x.metadata["log"].append([at_import, outer is inner, optional, other])
            assert False
    """
    configs = fixtures(outer="outer", inner="inner", other="broken") | {"unused": {"type": "nodot"}}
    configs["inner"]["label"] = "configured"
    graded = grade(task_of(code, fixtures=configs))

    assert (graded.failure, graded.result.result) == (None, False), "a fixture that swallows a failure hides nothing"
    assert graded.result.metadata["log"] == [
        [["configured", "outer"], True, 5, 6],
        "outer saw AssertionError",
        "inner closed",
    ]


def test_a_decorated_test_gets_the_arguments_that_it_declares(grade):
    code = """
        def logged(test):
            return lambda *args, **kwargs: test(*args, **kwargs)

        @logged
        def check(x, settings):
            assert settings == {"a": 1}
    """
    assert grade(task_of(code, fixtures={"settings": {"type": "builtins.dict", "a": 1}})).result.tb == ""


@pytest.mark.parametrize(
    ("configs", "said"),
    [
        (fixtures(innr="inner"), "Did you mean 'innr'?"),
        (fixtures(inner="outer"), "cycle: inner -> inner"),
        (fixtures(inner="inner"), "The fixture 'inner' has the parameter 'label'"),
        (fixtures(inner="missing"), "cannot import"),
        ({"inner": {"type": "nodot"}}, "package.module.name"),
        (fixtures(inner="broken"), "'inner' failed: AssertionError"),
        (fixtures(inner="broken_at_the_end"), "failed while closing"),
    ],
)
def test_a_fixture_that_fails_is_the_tests_error(grade, configs, said):
    graded = grade(task_of("def check(inner): pass", fixtures=configs))

    assert (graded.failure.party, graded.failure.retryable, graded.result.lineno) == ("test", False, 1)
    assert said in graded.failure.message


CALLS_A_TOOL = """
    def check(x, client):
        try:
            x.metadata["got"] = client.call_json_tool("shop", "peek", {"id": 7})
        except Exception:
            pass
"""
TARGET = {"server_name": "shop", "tool_name": "peek", "arguments": {"id": 7}}


def client_task(code=CALLS_A_TOOL, **options):
    return task_of(code, fixtures={"client": {"type": "thinkingbox.common.SessionClientFixture", **options}})


class StuckTools:
    session_id = TestContext().session_id

    async def call(self, name, arguments):
        await asyncio.sleep(1.5)
        raise Fault("tool_server", "Timed out")


@contextmanager
def nobody_listening():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{reserved.getsockname()[1]}"


@pytest.mark.parametrize("in_process", [False, True])
async def test_calls_reach_the_trials_own_hidden_tools_whatever_the_endpoint(in_process):
    code = """
        def check(client):
            assert client.call_json_tool("cloud_drive", "get_text_content", {"path": "a"})["text_content"] == "Hi"
    """
    state = {"cloud_drive": {"files": [{"path": "a", "text_content": "Hi"}]}}
    async with (
        LocalHost(Servers()) as host,
        host.open(state, ["list_files"]) as toolbox,
        Grader(None, in_process=in_process) as grader,
    ):
        context = TestContext(session_id=toolbox.session_id)
        with nobody_listening() as url:
            graded = await grader.grade(client_task(code, endpoint=url), context, toolbox)
        unknown = await grader.grade(client_task(), context, toolbox)

    assert (graded.result.result, graded.result.tb) == (True, "")
    assert unknown.failure.party == "tool_server" and "peek does not exist" in unknown.failure.message


async def test_a_tool_server_that_fails_is_blamed_even_past_the_tests_time_limit():
    async with Grader(None, timeout=1) as grader:
        graded = await grader.grade(client_task(), TestContext(), StuckTools())

    assert (graded.failure.party, graded.failure.retryable, graded.failure.message) == (
        "tool_server",
        True,
        "Timed out",
    )


def envelope(status, value):
    return Raw(status, {"success": status == 200, "content": {"type": "string", "value": value}})


def test_another_session_is_reached_through_the_proxy_with_credentials(grade, endpoint):
    endpoint.models[None] = envelope(200, "[1]")
    code = CALLS_A_TOOL.replace("try:", "client.set_session('other')\n        try:")
    task = client_task(code, endpoint=endpoint.base_url, api_key="proxy-key", headers={"X-Team": "blue"})

    assert grade(task, toolbox=StuckTools()).result.metadata["got"] == [1]
    assert endpoint.requests == [{"session_id": "other", "tool_name": SERVER_TOOL, "arguments": TARGET}]
    assert (endpoint.headers[0]["Authorization"], endpoint.headers[0]["X-Team"]) == ("Bearer proxy-key", "blue")


@pytest.mark.parametrize(
    ("status", "value", "retryable", "said"),
    [
        (400, "Session does not exist", True, "no longer has the session"),
        (504, "Tool call timed out", True, "timed out"),
        (None, "", True, "did not answer"),
        (400, "Tool shop > peek does not exist", False, "peek does not exist"),
        (401, "", False, "THINKINGBOX_SESSION_PROXY_KEY"),
    ],
)
def test_a_call_that_the_proxy_fails_is_sent_once_and_voids_the_verdict(
    grade, endpoint, status, value, retryable, said
):
    endpoint.models[None] = envelope(status, value)
    failure = grade(client_task(endpoint=endpoint.base_url)).failure

    assert (failure.party, failure.retryable, len(endpoint.requests)) == ("tool_server", retryable, 1)
    assert said in failure.message


def test_regrading_with_no_tools_left_asks_for_the_trial_to_be_run_again(grade):
    with nobody_listening() as url:
        failures = [grade(client_task(**options)).failure for options in ({}, {"endpoint": url})]

    assert [(each.party, each.retryable) for each in failures] == [("tool_server", True)] * 2


def test_outside_a_test_the_client_needs_a_session_and_json_must_be_a_container(endpoint):
    endpoint.models[None] = envelope(200, "7")
    client = SessionClientFixture(endpoint.base_url)
    with pytest.raises(RuntimeError, match="set_session"):
        client.call_tool("shop", "peek", {})
    client.set_session("mine")

    assert client.call_tool("shop", "peek", {}) == "7"
    with pytest.raises(ValueError, match="no JSON object or array"):
        client.call_json_tool("shop", "peek", {})
