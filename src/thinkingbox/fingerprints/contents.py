"""Digests of a file, a folder's names and the installed libraries, as any checkout has them and with no secret."""

import hashlib
import os
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from thinkingbox.fingerprints.data import may_be_input
from thinkingbox.fingerprints.variables import SECRET_SETTING, deciding

_ASSIGNMENT = re.compile(r"^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(.*\S)?", re.MULTILINE)
_SETTINGS = (".json", ".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".properties")
_LONGEST_SETTINGS, _MEGABYTE = 64 << 10, 1 << 20
_INSTALLERS = ("thinkingbox", "pip", "setuptools", "wheel", "uv")


def digest_of(value: object) -> str:
    return hashlib.sha256(value if isinstance(value, bytes) else ascii(value).encode()).hexdigest()[:16]


def is_dotenv(name: str) -> bool:
    return name.startswith(".env") or name.endswith(".env")


def content_of(file: Path) -> str | None:
    if not file.is_file():
        return None
    if (size := file.stat().st_size) > 64 * _MEGABYTE:
        # Trials wait meanwhile, so this is a quicker sum, and of the first gigabyte.
        with file.open("rb") as data:
            return digest_of([size, *map(zlib.crc32, islice(iter(lambda: data.read(_MEGABYTE), b""), 1024))])
    # A record may name anything, and reading some of /proc never ends.
    content = file.read_bytes().replace(b"\r\n", b"\n") if size else b""
    if is_dotenv(file.name):
        return digest_of(deciding(dict(_ASSIGNMENT.findall(content.decode(errors="replace")))))
    if file.suffix in _SETTINGS and len(content) <= _LONGEST_SETTINGS:
        return digest_of(SECRET_SETTING.sub("", content.decode("latin-1")))
    return digest_of(content)


def names_in(folder: Path, suffix: str) -> str:
    alike = (each for each in os.listdir(folder) if each[0] != "." and os.path.splitext(each)[1] == suffix)
    return digest_of(sorted(each for each in alike if may_be_input(folder / each)))


def libraries_in(folder: Path) -> str:
    found = (each.stem for each in folder.glob("*.dist-info"))
    return " ".join(sorted(each for each in found if each.partition("-")[0] not in _INSTALLERS))


def upgraded(before: str, now: str) -> Iterator[str]:
    """Installing or removing a library changes nothing that ran."""
    old, new = (dict(each.partition("-")[::2] for each in listed.split()) for listed in (before, now))
    for name, version in old.items():
        if new.get(name, version) != version:
            yield f"the library {name} ({version}, now {new[name]})"
