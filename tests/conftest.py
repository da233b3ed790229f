import contextlib
import gc
import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.endpoint import Endpoint
from tests.warm import Interpreters
from thinkingbox.processes.forkserver import system_calls

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

# The tests start hundreds of interpreters, and each would compile the source again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

TB = [sys.executable, "-m", "thinkingbox.cli.main"]


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What is collected lives to the end, so the garbage collector need never look at it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(10_000)
        gc.enable()


@pytest.fixture(autouse=True)
def _private_settings(monkeypatch, tmp_path_factory):
    """No test sees the developer's keys or writes to their cache."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "ANTHROPIC_", "AZURE_", "MSI_", "THINKINGBOX_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("THINKINGBOX_CACHE", str(tmp_path_factory.getbasetemp() / "cache"))


@pytest.fixture(scope="session")
def interpreters():
    with contextlib.closing(Interpreters(os.environ)) as warm:
        yield warm


@pytest.fixture
def tb(tmp_path, interpreters):
    """Run the command line in `tmp_path`, insisting on the exit code and on no traceback."""

    def run(*words, code=0, stdin=None, env=None, cwd=tmp_path):
        done = interpreters.run(TB[-1], words, cwd, os.environ | (env or {}), stdin)
        assert done.returncode == code, done.stdout + done.stderr
        assert code == 0 or 'cli/main.py", line' not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


def _path_from(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set")
    return Path(os.environ[variable]).absolute()


@pytest.fixture(scope="session")
def benchmark_data():
    """A checkout of microsoft/thinkingbox-data."""
    return _path_from("TB_TEST_DATA")


@pytest.fixture(scope="session")
def upstream_tb():
    """Upstream's `tb` executable."""
    return _path_from("TB_TEST_UPSTREAM")


@pytest.fixture(scope="session")
def guarded():
    probe = "import runpy, sys; m = runpy.run_path(sys.argv[1]); sys.exit(m['_filtered'](m['CALLS'], False) < 0)"
    if subprocess.run([sys.executable, "-I", "-B", "-c", probe, system_calls.__file__]).returncode:
        pytest.skip("the kernel holds up no system calls for us")
