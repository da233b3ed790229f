"""A private PostgreSQL server, and users on it who are no superusers."""

import os
import shutil
import tempfile
from contextlib import contextmanager

import psycopg
import pytest

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.postgres.private import PrivateServer, installed_programs

MEMORY = "/dev/shm"


def programs():
    """Skips the test where PostgreSQL is not installed."""
    try:
        return installed_programs()
    except InputError:
        return (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")


@contextmanager
def running_postgres():
    """Yields the user's URL."""
    programs()
    with pytest.MonkeyPatch.context() as patch:
        # Each trial copies a database, which in memory takes half as long.
        if os.access(MEMORY, os.W_OK) and shutil.disk_usage(MEMORY).free > 3 << 30:
            patch.setattr(tempfile, "tempdir", MEMORY)
        server = PrivateServer()
    try:
        with psycopg.connect(server.url, autocommit=True) as admin:
            admin.execute("CREATE ROLE tester LOGIN CREATEDB CREATEROLE PASSWORD 'tester-password'")
            admin.execute("CREATE ROLE modest LOGIN CREATEDB PASSWORD 'tester-password'")
        yield f"postgresql://tester:tester-password@{server.url.partition('@')[2]}"
    finally:
        server.stop()
