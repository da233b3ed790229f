"""The same scripted model under upstream's `tb infer` and ours: equal requests, equal records, readable by both."""

import asyncio
import contextlib
import json
import re
import socket
import subprocess

import pytest

from tests.conftest import TB
from tests.endpoint import Endpoint, Raw
from tests.serve.support import start_proxy
from thinkingbox.datasets.select import load_tasks
from thinkingbox.search.service import search_service

pytestmark = pytest.mark.timeout(1800)

NEW = {"path": "b.txt", "text_content": "Né", "overwrite": False}
DESK = {
    "desk.py:test_history": [
        ("Looking.", [("get_text_content", {"path": "old.txt"}), ("list_files", {"prefix": ""})]),
        ("", [("no_such_tool", {})]),
        ("It says Old. <DONE>", []),
    ],
    "desk.py:test_ask": [("Called what?", []), ("", [("upload_file", NEW)]), ("Here you are. <DONE>", [])],
    "desk.py:test_end_turn": [("Deleting.", [("delete_file", {"path": "a.txt"})])],
}
BENCHMARK = [
    "sandbox_external_retail_group1.py:test_case_ST002_001",
    "external_booking_v1_group1_rubrics_yesno.py:test_bmd_004",
    "sandbox_auto_insurance_group1.py:test_bil_001",
    "sandbox_consulting_group1.py:test_csa_001",
    "sandbox_neobank_support_v1_group1.py:test_aa_001",
    "airline_tau_bench.py:test_000_book_one_way_economy_flight",
    "banking.py:test_transfer_and_balance",
    "banking_email.py:test_transfer_and_sendemail",
    "email_system_org.py:test_email_manager_of_manager",
    "mcs_defaults.py:test_mcs_defaults_easy",
]


def chat(n, text, calls):
    made = [
        {"id": f"c{n}_{i}", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for i, (name, arguments) in enumerate(calls)
    ]
    return {"content": text or None, "reasoning_content": "Hmm.", **({"tool_calls": made} if made else {})}


def responses(n, text, calls):
    output = [{"type": "reasoning", "id": f"r{n}", "summary": [{"type": "summary_text", "text": "Hmm."}]}]
    if text:
        parts = [{"type": "output_text", "text": text, "annotations": []}]
        output.append({"type": "message", "id": f"m{n}", "role": "assistant", "content": parts})
    output += [
        {"type": "function_call", "call_id": f"c{n}_{i}", "name": name, "arguments": json.dumps(arguments)}
        for i, (name, arguments) in enumerate(calls)
    ]
    details = {"input_tokens_details": {"cached_tokens": 1}, "output_tokens_details": {"reasoning_tokens": 1}}
    usage = {"input_tokens": 3, "output_tokens": 2, "total_tokens": 5, **details}
    return Raw(200, {"id": f"response{n}", "status": "completed", "output": output, "usage": usage})


def anthropic(n, text, calls):
    blocks = [{"type": "thinking", "thinking": "Hmm.", "signature": f"s{n}"}]
    blocks += [{"type": "text", "text": text}] if text else []
    blocks += [{"type": "tool_use", "id": f"c{n}_{i}", "name": name, "input": a} for i, (name, a) in enumerate(calls)]
    usage = {"input_tokens": 3, "output_tokens": 2}
    return Raw(200, {"type": "message", "role": "assistant", "content": blocks, "usage": usage})


FORMATS = {
    "chat": (chat, {"is_reasoning": True, "reasoning_effort": "low"}),
    "responses": (responses, {"type": "aoai_responses", "is_reasoning": True}),
    "stateful": (responses, {"type": "aoai_responses", "is_reasoning": True, "use_stateful_protocol": True}),
    "anthropic": (anthropic, {"type": "anthropic"}),
}


def infer(tb, folder, dataset, scripts, wire, proxy, *flags):
    """The agent's requests and the records. Trials run one at a time, so the replies are one list."""
    folder.mkdir()
    encode, settings = FORMATS[wire]
    with Endpoint() as endpoint:
        turns = [turn for script in scripts.values() for turn in script]
        endpoint.models = {"agent": [encode(n, *turn) for n, turn in enumerate(turns)], "user": "b.txt", "judge": "Yes"}
        config = {
            "orchestrator": {"agent_model": endpoint.config("agent", **settings)},
            "user_model": endpoint.config("user"),
            "judge_model": endpoint.config("judge"),
            **({"mcp_proxy": {"endpoint_url": proxy.url, "timeout": 600}} if proxy else {}),
        }
        (folder / "config.yaml").write_text(json.dumps(config))
        (folder / "list.yaml").write_text(json.dumps(list(scripts)))
        words = ["-c", "config.yaml", "--dataset", dataset, "--agent", "think", "--test-list", "list.yaml"]
        words += ["--batch-size", "1", "-o", "out.jsonl", "--dump", "tools,testcontext,raw", *flags]
        done = subprocess.run([*tb, "infer", *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    records = [json.loads(line) for line in (folder / "out.jsonl").read_text().splitlines()]
    assert [record["metadata"].get("error") for record in records] == [None] * len(scripts)
    assert len(endpoint.sent_to("agent")) == len(turns)
    return {"requests": endpoint.sent_to("agent"), "records": records}


# Times, the session's id, our own wording and additions, and the eval tag that upstream loses.
UNSHARED = re.compile(
    r"\.records\.\d+\.(thinkingbox|metadata\.(time_\w+|execution_time)|test_context\.session_id|test_result\.tb"
    r"|test_tags\.eval_type|test_context\.effects\.email_system\.effects\.\d+\.ts"
    r"|(test_context\.)?(messages|tool_calls)\.[\w.]+\.metadata\.(chat|responses|anthropic))"
    r"|\.requests\.\d+\.tools\.\d+\.strict"
)


def differences(ours, theirs, path=""):
    if UNSHARED.fullmatch(path) or ours == theirs:
        return []
    if isinstance(ours, list) and isinstance(theirs, list):
        ours, theirs = dict(enumerate(ours)), dict(enumerate(theirs))
    if isinstance(ours, dict) and isinstance(theirs, dict):
        pairs = ((key, ours.get(key, "(absent)"), theirs.get(key, "(absent)")) for key in ours | theirs)
        return [line for key, a, b in pairs for line in differences(a, b, f"{path}.{key}")]
    return [f"{path}: {ours!r:.300} here, {theirs!r:.300} upstream"]


@contextlib.contextmanager
def their_proxy(upstream_tb, folder, *flags, env=None):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with start_proxy(folder, *flags, tb=[upstream_tb], port=port, env=env) as proxy:
        yield proxy


@pytest.fixture(scope="module")
def theirs(upstream_tb, tmp_path_factory):
    with their_proxy(upstream_tb, tmp_path_factory.mktemp("upstream")) as proxy:
        yield proxy


@pytest.mark.parametrize("wire", FORMATS)
def test_both_send_and_record_the_same(upstream_tb, proxy, desk, tmp_path, wire):
    """On our proxy, since each program's own cloud_drive describes its tools in its own words."""
    upstream = infer([upstream_tb], tmp_path / "theirs", desk, DESK, wire, proxy)
    ours = infer(TB, tmp_path / "ours", desk, DESK, wire, proxy)

    assert [record["test_result"]["reward"] for record in ours["records"]] == [1, 0.5, 0]
    if wire == "anthropic":
        # We send Claude no prefill, so the conversation with a direct response differs from there on.
        for run in (ours, upstream):
            run["requests"] = [request for request in run["requests"] if "Saved." not in str(request["messages"])]
            del run["records"][1]["raw_messages"]
    assert differences(ours, upstream) == []


def test_each_program_runs_on_the_others_proxy_and_reads_its_results(upstream_tb, proxy, theirs, desk, tmp_path):
    programs = {"ours": TB, "theirs": [upstream_tb]}
    metrics = []
    for writer, tb in programs.items():
        infer(tb, tmp_path / writer, desk, DESK, "chat", theirs if writer == "ours" else proxy)
        lines = (tmp_path / writer / "out.jsonl").read_text().splitlines()
        for reader in programs.values():
            report = subprocess.check_output([*reader, "agg", "-f", "json", tmp_path / writer / "out.jsonl"])
            metrics.append(json.loads(report)["metrics"])
            assert "Here you are." in subprocess.check_output([*reader, "pp"], input=lines[1], text=True)

    shared = [{key: each[key] for key in metrics[-1]} for each in metrics]
    assert shared == [metrics[-1]] * 4


async def test_benchmark_tasks_are_sent_and_recorded_the_same(upstream_tb, benchmark_data, tmp_path):
    """Upstream's environment must hold the benchmark's servers. Each program hosts them in its own way."""
    dataset = benchmark_data / "dataset"
    scripts = {}
    for task in load_tasks(dataset=dataset, agent="think", names=BENCHMARK):
        calls = [(call.tool, call.arguments) for call in task.reference or ()] or [(task.tool_names[0], {})]
        asking = [("Could you tell me more?", [])] if task.user_context else []
        scripts[task.uid] = [*asking, *(("", [call]) for call in calls), ("All done. <DONE>", [])]

    def both():
        servers, env = benchmark_data / "servers/servers.yaml", {"THINKINGBOX_DATA": str(benchmark_data)}
        python = upstream_tb.with_name("python")
        ours = infer(TB, tmp_path / "ours", dataset, scripts, "chat", None, "--servers-python", python)
        with their_proxy(upstream_tb, tmp_path, "--servers", servers, env=env) as proxy:
            return ours, infer([upstream_tb], tmp_path / "theirs", dataset, scripts, "chat", proxy)

    async with search_service():
        ours, upstream = await asyncio.to_thread(both)

    assert all(record["test_result"]["result"] for record in ours["records"][:5])
    assert differences(ours, upstream) == []
