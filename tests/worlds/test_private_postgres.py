import subprocess
import sys
import time
from pathlib import Path

import psycopg
import pytest

from tests.worlds.postgres import programs
from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.postgres import private as private_postgres

PROGRAM = """
from concurrent.futures import ThreadPoolExecutor
from thinkingbox.resources.sql.postgres.private import private_url
from thinkingbox.resources.sql.world import World

with ThreadPoolExecutor() as pool:
    [url] = set(pool.map(lambda _: private_url(), range(4)))
image = World(schema="CREATE TABLE t (a int)", postgres=url).image()
print(url, flush=True)
input()
"""


@pytest.mark.parametrize("killed", [False, True], ids=["exit", "kill"])
def test_a_private_server_asks_for_a_password_and_ends_with_its_process(killed):
    programs()
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with subprocess.Popen([sys.executable, "-c", PROGRAM], text=True, **pipes) as owner:
        url = owner.stdout.readline().strip()
        with psycopg.connect(url) as admin:
            data = Path(admin.execute("SHOW data_directory").fetchone()[0])
            assert admin.execute("SHOW listen_addresses").fetchone() == ("127.0.0.1",)
        with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
            psycopg.connect(url, password="guessed")
        if killed:
            owner.kill()
        assert owner.communicate("\n")[1] == ""

    deadline = time.monotonic() + 30
    while killed and data.exists() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert not (data if killed else data.parent.parent).exists()
    with pytest.raises(psycopg.OperationalError):
        psycopg.connect(url)


def test_without_postgresql_the_message_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", str(tmp_path / "python"))
    monkeypatch.setattr(private_postgres, "_USUAL_FOLDERS", ())

    with pytest.raises(InputError, match="apt install postgresql"):
        private_postgres.PrivateServer()
