import json
import logging
import tempfile

import pytest
from click.testing import CliRunner

from thinkingbox.cli.main import main


@pytest.fixture
def tb(tmp_path, monkeypatch):
    """The command line in this process."""
    monkeypatch.chdir(tmp_path)
    logger = logging.getLogger("thinkingbox")
    for name in ("handlers", "propagate"):
        monkeypatch.setattr(logger, name, getattr(logger, name))

    def run(*words, code=0, stdin=None):
        with tempfile.TemporaryFile() as piped:
            piped.write((stdin or "").encode())
            piped.seek(0)
            done = CliRunner().invoke(main, list(map(str, words)), input=piped, catch_exceptions=False)
        assert done.exit_code == code, done.output
        return done

    return run


@pytest.fixture
def as_json(tb):
    return lambda *words, code=0: json.loads(tb(*words, "-f", "json", code=code).stdout)
