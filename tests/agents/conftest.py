import os
import subprocess

import pytest

from tests.worlds.conftest import postgres  # noqa: F401

PLUGINS = ["-p", "no:cacheprovider", "-p", "thinkingbox.pytest_plugin"]


@pytest.fixture(autouse=True)
def _light_children(monkeypatch):
    """Loading the other plugins of this environment would take longer than the tests."""
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def run_pytest(tmp_path, interpreters):
    def run(*words, code=0, cwd=tmp_path, env=None, python=None):
        words, env = [*PLUGINS, *map(str, words)], os.environ | (env or {})
        if python:
            done = subprocess.run([python, "-m", "pytest", *words], cwd=cwd, env=env, capture_output=True, text=True)
        else:
            done = interpreters.run("pytest", words, cwd, env)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run
