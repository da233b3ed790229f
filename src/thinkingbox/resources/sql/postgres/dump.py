"""A private database as a script, by PostgreSQL's own program."""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from thinkingbox.core.errors import InputError
from thinkingbox.resources.sql.postgres.private import installed_programs

_LONGEST_SECONDS = 600


def dump_programs() -> list[str]:
    programs = [shutil.which("pg_dump")]
    with suppress(InputError):
        programs.insert(0, str(installed_programs() / "pg_dump"))
    return list(filter(None, programs))


def dump(url: str, file: Path) -> bool:
    """False if no `pg_dump` that is installed can make it."""
    password = urlsplit(url).password or ""
    options = ["--no-owner", "--no-password", "--encoding=UTF8", f"--file={file}", url.replace(f":{password}@", "@", 1)]
    env = {name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"PGPASSWORD": password}
    for program in dump_programs():
        with suppress(OSError, subprocess.SubprocessError):
            subprocess.run([program, *options], env=env, capture_output=True, check=True, timeout=_LONGEST_SECONDS)
            return True
    return False
