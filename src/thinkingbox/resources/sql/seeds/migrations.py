"""The files of a folder in the order in which its migration tool applies them, and a migration's up part.

A tool is known by how it names and marks its files. None is run, and none of their history tables is made.
"""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from thinkingbox.core.errors import InputError
from thinkingbox.core.wording import warn_once
from thinkingbox.files.text import read_text

SUFFIXES = (".sql", ".yaml", ".yml", ".json", ".csv", ".tsv")

_CODE = (".go", ".java", ".kt", ".js", ".cjs", ".mjs", ".ts", ".py", ".rb")
_OWN_FOLDER = ("up.sql", "migration.sql")
_DOWN_FOLDERS = ("down", "undo", "revert", "rollback", "rollbacks", "verify")
_DOWN_FILE = re.compile(r"(.*\.)?(down|undo|rollback)\.sql|\d+\.undo\..*|(?-i:U)\d[\d._]*__.*", re.IGNORECASE)
_DOWN_WORD = re.compile(r"[_-]down(?=\.sql$)", re.IGNORECASE)
_VERSIONED = re.compile(r"[Vv]?\d")
_VERSION = re.compile(r"(\D*)(\d+(?:[._-]\d+(?![^\W_]))*)")
_DATED = re.compile(r"(19|20)\d\d-?[01]\d-?[0-3]\d(-\d{6}|\d*)")
_FLYWAY = re.compile(r"(?:([VB])(\d+(?:[._]\d+)*)|R)__.*\.(?i:sql)")
_CALLBACK = re.compile(
    r"((?:before|after)(?:Each)?(?:Migrate|Repeatables|Versioned|Undo|Clean|Info|Validate|Baseline|Repair|Connect)"
    r"[A-Za-z]*)(__.*)?\.sql"
)
_MARKERS = [
    (re.compile(rf"^[ \t]*--[ \t-]*(?:(?P<up>{up})|{down})", re.IGNORECASE | re.MULTILINE), needs_up)
    for up, down, needs_up in (
        (r"\+(goose|migrate)[ \t]+up\b", r"\+(goose|migrate)[ \t]+down\b", False),  # goose, sql-migrate
        (r"migrate:up\b", r"migrate:down\b", False),  # dbmate
        (r"!Ups\b", r"!Downs\b", False),  # Play
        (r"(?!)", r"create above / drop below ----|//[ \t]*@UNDO\b", False),  # tern, MyBatis
        (r"up[ \t]+migration|up[ \t]*$", r"down[ \t]+migration|down[ \t]*$", True),  # node-pg-migrate, node-sqlite
    )
]
_STATEMENT_LINE = re.compile(r"^[ \t]*(?!--)\S", re.MULTILINE)


def files_in(folder: Path) -> list[Path]:
    """Beside files of its own, a folder's subfolders count only for their migrations."""
    if listed := _drizzle(folder) or _sqitch(folder):
        return listed
    everything = list(_walk(folder))
    files = [each for each in everything if each.suffix.lower() in SUFFIXES and not _is_down(each)]
    if any(each.parent == folder for each in files):
        files = [each for each in files if each.parent == folder or _has_own_folder(each) or _is_flyway(each)]
    migration_folders = {each.parent for each in files if _has_own_folder(each)} - {folder}
    files = [each for each in files if each.parent not in migration_folders or each.suffix.lower() == ".sql"]
    if not any(each.suffix.lower() == ".sql" for each in files):
        return files
    for each in everything:
        if each.suffix in _CODE and each.parent == folder and _is_versioned(each):
            warn_once(f"{each} is not SQL, so it is not run. If it is a migration, start from a dump of the database.")
    files.sort(key=lambda path: [_position(part) for part in path.relative_to(folder).parts])
    return _flyway(files) if any(_FLYWAY.fullmatch(each.name) for each in files) else files


def _is_versioned(path: Path) -> bool:
    return bool(_VERSIONED.match(path.name) or _FLYWAY.fullmatch(path.name)) or _has_own_folder(path)


def up_part(text: str, path: Path | None = None) -> str:
    """The script with its down parts blanked, so that its lines keep their numbers."""
    for marker, needs_up in _MARKERS:
        first = marker.search(text)
        # A dump may quote a migration in its data.
        if not first or (_STATEMENT_LINE.search(text, 0, first.start()) and not (path and _is_versioned(path))):
            continue
        marks = list(marker.finditer(text))
        if needs_up and not any(mark["up"] for mark in marks):
            continue
        ends = [*(mark.start() for mark in marks[1:]), len(text)]
        parts = [(mark["up"], text[mark.start() : end]) for mark, end in zip(marks, ends, strict=True)]
        return text[: first.start()] + "".join(part if is_up else "\n" * part.count("\n") for is_up, part in parts)
    return text


def _walk(folder: Path) -> Iterator[Path]:
    for each in sorted(folder.iterdir()):
        if each.name[0] in ".~":
            continue
        if not each.is_dir():
            yield each
        elif each.name.lower() not in (*_DOWN_FOLDERS, "node_modules") and not each.is_symlink():
            # One that may not be read, such as a server's data folder, holds nothing of ours.
            try:
                yield from _walk(each)
            except PermissionError:
                if _VERSIONED.match(each.name):
                    raise


def _is_down(path: Path) -> bool:
    """`2_scale_down.sql` is a down file only beside `2_scale_up.sql`."""
    if _DOWN_WORD.search(path.name):
        return path.with_name(_DOWN_WORD.sub(lambda found: found[0][0] + "up", path.name)).exists()
    return path.suffix.lower() == ".sql" and bool(_DOWN_FILE.fullmatch(path.name))


def _has_own_folder(path: Path) -> bool:
    return path.name.lower() in _OWN_FOLDER


def _is_flyway(path: Path) -> bool:
    return bool(_FLYWAY.fullmatch(path.name) or _CALLBACK.fullmatch(path.name))


def _position(name: str) -> tuple[str, list[int], str]:
    """By name, except that the first number counts as a version."""
    found = _VERSION.match(name)
    if not found or (found[1] and Path(name).suffix.lower() in SUFFIXES[1:]):
        return name, [], name
    prefix, version = found.groups()
    if dated := _DATED.match(version):
        # Times are written with and without dashes, and to the day, the minute or the second.
        version = dated[0].replace("-", "").ljust(20, "0") + version[dated.end() :]
    return f"{prefix}0", _numbers(version), name


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"\d+", re.sub(r"([._]0+)+$", "", version))]


def _flyway(files: list[Path]) -> list[Path]:
    """The latest baseline, the versions after it, then the repeatable ones. Other files stay before or after them."""
    found = {each: match for each in files if (match := _FLYWAY.fullmatch(each.name))}
    versions = sorted((_numbers(match[2]), match[1], each) for each, match in found.items() if match[1])
    for one, other in itertools.pairwise(versions):
        if one[:2] == other[:2] and one[2].parent != other[2].parent:
            raise InputError(f"{one[2]} and {other[2]} have the same version. Name the folder that holds one of them.")
    if baselines := [each for each in versions if each[1] == "B"]:
        versions = [baselines[-1], *(each for each in versions if each[0] > baselines[-1][0])]
    repeatable = sorted((each for each in found if not found[each][1]), key=lambda each: each.stem.replace("_", " "))

    def callbacks(*events: str) -> list[Path]:
        named = [(match[1], each) for each in files if (match := _CALLBACK.fullmatch(each.name))]
        return [each for event in events for name, each in named if name == event]

    def applied(migrations: list[Path]) -> list[Path]:
        before, after = callbacks("beforeEachMigrate"), callbacks("afterEachMigrate")
        return [each for migration in migrations for each in (*before, migration, *after)]

    others = [each for each in files if not _is_flyway(each)]
    return [
        *(each for each in others if each.name < "V"),
        *callbacks("afterConnect", "beforeMigrate"),
        *applied([each for _, _, each in versions]),
        *callbacks("afterVersioned", "beforeRepeatables"),
        *applied(repeatable),
        *callbacks("afterMigrateApplied", "afterMigrate"),
        *(each for each in others if each.name >= "V"),
    ]


def _drizzle(folder: Path) -> list[Path]:
    if not (journal := folder / "meta" / "_journal.json").is_file():
        return []
    from thinkingbox.files.yaml import load_yaml

    try:
        return [folder / f"{entry['tag']}.sql" for entry in load_yaml(journal).data["entries"]]
    except (KeyError, TypeError):
        raise InputError(f"{journal}: Drizzle's journal has `entries`, each with a `tag`. Restore it.") from None


def _sqitch(folder: Path) -> list[Path]:
    """A change that was reworked later is kept under the name of a tag between the two."""
    if not (plan := folder / "sqitch.plan").is_file():
        return []
    names = re.findall(r"^[ \t]*\+?[ \t]*([^\s%#+-]\S*)", read_text(plan), re.MULTILINE)
    files = []
    for at, name in enumerate(names):
        if not name.startswith("@"):
            later = names[at + 1 :]
            tags = [each for each in later[: later.index(name)] if each.startswith("@")] if name in later else []
            choices = [folder / "deploy" / f"{name}{tag}.sql" for tag in tags or [""]]
            files.append(next(filter(Path.exists, choices), choices[0]))
    return files
