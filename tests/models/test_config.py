import json
import logging
import re
import uuid
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from tests.models.wire import ASK, TOOLS, check_request, said
from thinkingbox.api.setup import resolve_config
from thinkingbox.cli.options.models import model_options
from thinkingbox.config import load_config
from thinkingbox.core.errors import InputError, ThinkingBoxError
from thinkingbox.core.secrets import redact
from thinkingbox.models.factory import model_factory

ROOT = Path(__file__).parents[2]
URL = "http://127.0.0.1:1/v1"
LLM = f"deployment: m, endpoint_url: '{URL}/chat/completions'"


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    for prefix in ("OLLAMA", "VLLM", "AGENT", "USER", "JUDGE", "HELPER"):
        for suffix in ("HOST", "BASE_URL", "API_KEY", "MODEL", "DEPLOYMENT"):
            monkeypatch.delenv(f"{prefix}_{suffix}", raising=False)


@pytest.fixture
def written(tmp_path):
    def write(text):
        (tmp_path / "config.yaml").write_text(text)
        return tmp_path / "config.yaml"

    return write


def test_every_section_is_optional(written):
    config = load_config(written("limits:\n"))

    assert (config.agent_model, config.judge_model, config.mcp_proxy) == (None, None, None)
    assert (config.limits.agent_actions, config.limits.tool_seconds, config.judge_type) == (200, 120, "legacy")


@pytest.mark.parametrize(
    ("keys", "kind"),
    [
        ("seed: 1", "aoai"),
        ("reasoning_source: none", "aoai_responses"),
        ("top_k: 5", "anthropic"),
        ("factory: a.b", "custom"),
    ],
)
def test_the_keys_decide_a_missing_type(written, keys, kind):
    assert load_config(written(f"judge_model: {{{LLM}, {keys}}}")).judge_model.type == kind


def test_deprecated_keys_take_effect_and_are_not_stored(written, caplog):
    text = f"agent_model: {{{LLM}}}\nmcp_proxy: {URL}\nmcp_proxy_timeout: 9\nmcp_proxy_use_dns_cache: true\n"

    config = load_config(written(text))

    assert (config.agent_model.name, config.mcp_proxy.timeout, config.mcp_proxy.use_dns_cache) == ("m", 9, True)
    assert ["deprecated" in message for message in caplog.messages] == [True]
    assert not [key for key in config.masked() if "agent" in key or key.startswith("mcp_proxy_")]


def test_an_unknown_key_gets_a_warning_with_the_nearest_name(written, caplog):
    load_config(written(f"judge_type: legacy\norchestrator:\n  agent_model: {{{LLM}, temprature: 0}}\n"))

    assert re.search(r"config.yaml:3: .*temprature.*Did you mean 'temperature'", caplog.text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("judge_type: strict", "'legacy' or 'motivation'"),
        ("judge_model: {deployment: m}", "endpoint_url.*account_name"),
        ("judge_model: {deployment: m, endpoint_url: 'localhost:8000'}", "http://"),
        ("judge_model: {type: openai}", "type` must be one of 'aoai', 'aoai_responses'"),
        ("judge_model: {type: builtin, name: idle}", "only the agent"),
        (f"judge_model: {{{LLM}, disabled_params: [messages]}}", "cannot be disabled"),
        (f"judge_model: {{{LLM}, extra_body: {{stream: true}}}}", "streaming"),
        (f"judge_model: {{{LLM}, retryable_server_errors: [oops]}}", "read-error"),
        (f"judge_model: {{{LLM}, trust_ca_path: nowhere.pem}}", "nowhere.pem does not exist"),
        (f"judge_model: {{{LLM}, credential: hush-hush}}", "api_key: KEY"),
        (f"judge_model: {{{LLM}, credential: {{apikey: hush-hush}}}}", "api_key: KEY"),
        (f'judge_model: {{{LLM}, headers: {{A: "hush\\nhush"}}}}', "line break"),
        (f"judge_model: {{{LLM}, type: anthropic, top_p: 1, temperature: 1}}", "not both"),
        (f"judge_model: {{{LLM}, credential: {{api_key: '${{TB_UNSET}}'}}}}", "TB_UNSET is not set"),
        (f"agent_model: {{{LLM}}}\norchestrator: {{agent_model: {{{LLM}}}}}", "both given"),
        ("limits: {tool_seconds: 0}", "greater than 0"),
        ("prompts: {user: nowhere.md}", "relative to the config file"),
        ("- a list", "mapping"),
    ],
)
def test_a_bad_config_says_where_and_what_and_quotes_no_secret(written, text, words):
    with pytest.raises(ThinkingBoxError, match=rf"config.yaml:1: .*{words}") as caught:
        load_config(written(text))

    assert "hush" not in str(caught.value)


def test_variables_are_substituted_as_text_and_never_as_yaml(written, monkeypatch):
    monkeypatch.setenv("TB_NAME", "a: {b} ${TB_NAME}")
    monkeypatch.setenv("TB_EMPTY", "")
    text = f"judge_model:\n  deployment: ${{TB_NAME}}-$${{KEPT}}\n  endpoint_url: ${{TB_EMPTY:-{URL}/}}/x\n"

    judge = load_config(written(text + "  temperature: ${TB_UNSET:-0.5}\n")).judge_model

    assert (judge.name, judge.temperature) == ("a: {b} ${TB_NAME}-${KEPT}", 0.5)
    assert judge.url.startswith(URL)


def test_prompt_files_are_found_beside_the_config(written, tmp_path):
    (tmp_path / "user.md").write_text("Be terse.")

    assert load_config(written("prompts: {user: user.md}")).prompts.user == tmp_path / "user.md"


def test_the_masked_config_holds_no_secret_and_all_the_rest(written):
    text = f"""
mcp_proxy: {{endpoint_url: "http://me:hush@127.0.0.1:1/?code=hush&hush&api-version=7", headers: {{X-Pin: hush}}}}
judge_model: {{{LLM}, credential: {{api_key: hush-0123456789}}, headers: {{anthropic-version: 2023-06-01}}}}
user_model: {{{LLM}, credential: {{name: C, scope: public, client_secret: hush}}, extra_body: {{api_key: hush}}}}
orchestrator:
  agent_model: {{factory: a.b, credential: hush, db: "postgres://me:hush-database@h/d", eos_token: <|im_end|>,
                 nested: [{{hf_token: hush-nested}}], max_tokens: 5}}
"""

    shown = json.dumps(load_config(written(text)).masked())

    assert "hush" not in shown
    assert all(kept in shown for kept in ("api-version=7", '"public"', "<|im_end|>", '"max_tokens": 5', "X-Pin"))
    assert (
        redact("hush-0123456789 hush-database hush-nested 2023-06-01 <|im_end|>") == "*** *** *** 2023-06-01 <|im_end|>"
    )


@pytest.mark.parametrize("example", sorted((ROOT / "config").glob("*.yaml")), ids=lambda path: path.name)
async def test_each_example_loads_cleanly_and_talks_to_an_endpoint(example, endpoint, http, monkeypatch, caplog):
    for name in ("OPENAI", "AGENT", "HELPER", "OLLAMA"):
        monkeypatch.setenv(f"{name}_BASE_URL", endpoint.base_url)
    for name in ("AZURE_OPENAI_ENDPOINT", "ANTHROPIC_BASE_URL"):
        monkeypatch.setenv(name, endpoint.base_url.removesuffix("v1"))
    for name in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", "key-0123456789")

    config = load_config(example)

    assert caplog.messages == []
    for settings in (config.agent_model, config.user_model, config.judge_model):
        assert settings.url.startswith(endpoint.base_url.removesuffix("v1"))
        assert settings.url.count("//") == 1
        endpoint.models[settings.name] = said(settings.type, "Hello.")
        assert (await model_factory(settings, http)().reply(ASK, TOOLS)).text == "Hello."
        check_request(settings.type, endpoint.requests[-1])


def test_the_manuals_examples_load(written, monkeypatch, caplog):
    monkeypatch.setenv("OPENAI_API_KEY", "key-0123456789")
    examples = re.findall(r"```yaml[^\n]*\n(.*?)```", (ROOT / "docs/reference/configuration.md").read_text(), re.DOTALL)

    assert [load_config(written(text)).agent_model.type for text in examples] == ["aoai", "custom"]
    assert caplog.messages == []


@pytest.mark.parametrize(
    ("name", "base", "url"),
    [
        ("openai/m", None, "https://api.openai.com/v1/chat/completions"),
        ("openai-responses/m", None, "https://api.openai.com/v1/responses"),
        ("anthropic/m", None, "https://api.anthropic.com/v1/messages"),
        ("azure/m", None, "https://acme.openai.azure.com/openai/v1/chat/completions"),
        ("azure-responses/m", None, "https://acme.openai.azure.com/openai/v1/responses"),
        ("gemini/m", None, "https://generativelanguage.googleapis.com/v1beta/openai/chat/completions"),
        ("ollama/m", None, "http://127.0.0.1:11434/v1/chat/completions"),
        ("ollama/m", "box", "http://box:11434/v1/chat/completions"),
        ("vllm/org/m", None, "http://127.0.0.1:8000/v1/chat/completions"),
        ("openai/m", "127.0.0.1:1", f"{URL}/chat/completions"),
        ("openai/m", f"{URL}/", f"{URL}/chat/completions"),
        ("openai/m", f"{URL}/chat/completions?a=b", f"{URL}/chat/completions?a=b"),
        ("anthropic/m", URL, f"{URL}/messages"),
        ("anthropic/m", "http://127.0.0.1:1/gate", "http://127.0.0.1:1/gate/v1/messages"),
    ],
)
def test_a_name_and_a_base_url_give_the_complete_url(monkeypatch, name, base, url):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", "https://acme.openai.azure.com/")
    for prefix in ("OPENAI", "AZURE_OPENAI", "ANTHROPIC", "GEMINI"):
        monkeypatch.setenv(f"{prefix}_API_KEY", "key-0123456789")

    agent = resolve_config(model=name, base_url=base).agent_model

    assert (agent.url, agent.name) == (url, name.partition("/")[2])


@pytest.mark.parametrize(
    ("prefix", "variable", "header", "limit"),
    [
        ("openai", "OPENAI", "authorization", ["max_completion_tokens"]),
        ("openai-responses", "OPENAI", "authorization", ["max_output_tokens"]),
        ("azure", "AZURE_OPENAI", "api-key", ["max_completion_tokens"]),
        ("anthropic", "ANTHROPIC", "x-api-key", ["max_tokens"]),
        ("gemini", "GEMINI", "authorization", ["max_completion_tokens"]),
        ("ollama", "OLLAMA", "authorization", ["max_tokens"]),
        ("vllm", "VLLM", "authorization", []),
    ],
)
async def test_a_named_model_sends_its_own_key_and_no_sampling(
    endpoint, http, monkeypatch, prefix, variable, header, limit
):
    monkeypatch.setenv("OPENAI_API_KEY", "someone-elses")
    monkeypatch.setenv(f"{variable}_API_KEY", "key-0123456789")
    settings = resolve_config(model=f"{prefix}/m", base_url=endpoint.base_url).agent_model
    endpoint.models["m"] = said(settings.type, "Hello.")

    await model_factory(settings, http)().reply(ASK, TOOLS)

    [request], [headers] = endpoint.requests, endpoint.headers
    check_request(settings.type, request)
    assert [key for key in request if key.startswith("max_") or key in ("seed", "temperature")] == limit
    assert headers[header].endswith("key-0123456789")
    assert "someone-elses" not in str(headers)


def test_a_model_alone_also_plays_the_user_and_the_judge_with_a_notice(caplog):
    seen = []
    command = click.command()(model_options(lambda **options: seen.append(resolve_config(**options))))

    CliRunner().invoke(
        command, ["--model", "openai/m", "--base-url", URL, "--temperature", "0"], catch_exceptions=False
    )

    [config] = seen
    assert config.agent_model.url == config.user_model.url == config.judge_model.url
    assert (config.agent_model.temperature, config.judge_model.temperature) == (0, None)
    assert "openai/m also plays the user and the judge" in caplog.text


def test_a_script_plays_only_the_agent_and_leaves_the_base_url_to_the_judge(caplog):
    config = resolve_config(model="builtin:flaky", judge_model="openai/j", base_url=URL)

    assert (config.agent_model.type, config.agent_model.name, config.user_model) == ("builtin", "flaky", None)
    assert config.judge_model.url.startswith(URL)
    assert caplog.messages == []


def test_another_providers_model_does_not_take_the_agents_address():
    config = resolve_config(model="openai/m", base_url=URL, user_model="ollama/u", judge_model="openai/j")

    assert config.user_model.url.startswith("http://127.0.0.1:11434")
    assert config.judge_model.url.startswith(URL)


def test_options_override_the_file_and_what_they_replace_is_not_read(written):
    path = written(f"orchestrator: {{agent_model: {{deployment: '${{TB_UNSET}}'}}}}\njudge_model: {{{LLM}}}\n")

    config = resolve_config(config=path, model="vllm/other", judge_base_url="http://127.0.0.1:2/v1")

    assert (config.agent_model.name, config.user_model) == ("other", None)
    assert (config.judge_model.name, config.judge_model.url) == ("m", "http://127.0.0.1:2/v1/chat/completions")
    assert resolve_config(config=path, need_agent=False).judge_model.name == "m"
    assert resolve_config(need_agent=False).judge_model is None


def test_options_adjust_the_files_agent(written):
    path = written(f"agent_model: {{{LLM}, seed: 3, disabled_params: [temperature]}}")

    agent = resolve_config(config=path, base_url="http://127.0.0.1:2", temperature=0.2).agent_model

    assert agent.url == "http://127.0.0.1:2/v1/chat/completions"
    assert (agent.temperature, agent.disabled_params, agent.seed) == (0.2, [], 3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "Give --model"),
        ({"model": "openai/m"}, "OPENAI_API_KEY"),
        ({"model": "openai/m", "base_url": "https://api.openai.com/v1"}, "OPENAI_API_KEY"),
        ({"model": "vllm/m", "judge_model": "anthropic/j"}, "ANTHROPIC_API_KEY.*--judge-base-url"),
        ({"model": "azure/m"}, "AZURE_OPENAI_ENDPOINT"),
        ({"model": "gpt-5"}, "openai/gpt-5"),
        ({"model": "builtin:flakey"}, "Did you mean 'flaky'"),
        ({"model": "vllm/m", "base_url": "ftp://h"}, "http://"),
        ({"model": "vllm/m", "base_url": "http://[h"}, "--base-url"),
        ({"model": "vllm/m", "user_model": "builtin:idle"}, "only the agent"),
        ({"model": "builtin:idle", "judge_base_url": URL}, "Add --judge-model"),
        ({"model": "builtin:idle", "base_url": URL}, "--base-url needs a model"),
        ({"model": "builtin:idle", "temperature": 1.0}, "does not apply"),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_runs(options, words):
    with pytest.raises(InputError, match=words):
        resolve_config(**options)


@pytest.mark.parametrize(
    "model",
    [
        "{type: command, command: 'python agent.py --api-key SECRET'}",
        "{type: command, command: 'python agent.py --token=SECRET'}",
        "{type: command, command: 'env MY_KEY=SECRET python agent.py'}",
        "{type: command, command: 'python agent.py postgres://me:SECRET@db/shop?sslmode=on'}",
        "{type: command, command: 'python agent.py ${GATEWAY_TOKEN}'}",
        "{type: http, endpoint_url: 'http://127.0.0.1:1/${GATEWAY_TOKEN}/turn'}",
        "{factory: my.model, api_keys: [SECRET]}",
        "{factory: my.model, auth: SECRET}",
    ],
)
def test_a_key_is_in_neither_the_agents_name_nor_the_stored_config(written, monkeypatch, model):
    secret = uuid.uuid4().hex
    if "GATEWAY_TOKEN" in model:
        monkeypatch.setenv("GATEWAY_TOKEN", secret)

    config = load_config(written(f"orchestrator: {{agent_model: {model.replace('SECRET', secret)}}}"))

    assert secret not in config.agent_model.name + json.dumps(config.masked())
    assert "agent.py" in config.agent_model.name or "agent.py" not in model


def test_a_commands_ordinary_values_are_not_taken_for_keys(written):
    command = "python agent.py --sort-key customer_name --api-key-env MY_VARIABLE"

    config = load_config(written(f"orchestrator: {{agent_model: {{type: command, command: {command}}}}}"))

    assert config.agent_model.name == f"command:{command}"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (f"judge_model: {{{LLM}, headers: {{x-key:abcdefghi}}}}", "headers.x-key:..."),
        (f"judge_model: {{{LLM}, trust_ca_path: ~certs/ca.pem}}", "~certs/ca.pem does not exist"),
        ("prompts: {user: ~prompts/user.txt}", "there is no file"),
        ("agent_model: {type: builtin, name: facts}", "`agent_model`: builtin:facts can play only the user."),
    ],
)
def test_a_slip_of_the_keyboard_is_named_and_shows_no_key(written, text, words):
    with pytest.raises(ThinkingBoxError, match=re.escape(words)) as caught:
        load_config(written(text))

    assert "abcdefghi" not in str(caught.value)
