import pytest
from click.testing import CliRunner

from tests.train.ledger import SERVERS
from tests.train.records import lines_of
from thinkingbox.cli.commands.export import command
from thinkingbox.config import Config
from thinkingbox.train.environment import Environment


@pytest.fixture
def config(endpoint):
    roles = {"user_model": endpoint.config("user"), "judge_model": endpoint.config("judge")}
    for settings in roles.values():
        settings["retryable_server_errors"] = []
    return Config.model_validate({"orchestrator": {"agent_model": endpoint.config("agent")}, **roles})


@pytest.fixture
def environment(config):
    opened = []

    def make(tasks=(), **options):
        opened.append(Environment(tasks, **{"config": config, "servers": SERVERS} | options))
        return opened[-1]

    yield make
    for each in opened:
        each.close()


@pytest.fixture
def export(tmp_path, caplog):
    def run(trials, *words):
        caplog.set_level("INFO")
        source, output = tmp_path / "results.jsonl", tmp_path / "out.jsonl"
        source.write_text("".join(each.model_dump_json() + "\n" for each in trials))
        done = CliRunner().invoke(command, [str(source), "-o", str(output), "--format", *words], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return lines_of(output)

    return run
