"""A small in-memory drive: the tools of the bundled example."""

import fnmatch
import json
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter, ValidationError, field_serializer, validate_call

Json = dict[str, Any]
FilePath = Annotated[str, Field(description="The file's full path.")]
Sort = Annotated[Literal["name", "created", "modified"], Field(description="What to sort by.")]
Order = Annotated[Literal["ascending", "descending"], Field(description="Which way to sort.")]

_EPOCH = datetime(2024, 4, 1, 10, 10)


class _Times(BaseModel):
    created: datetime = _EPOCH
    modified: datetime = _EPOCH

    @field_serializer("created", "modified")
    def _written(self, moment: datetime) -> str:
        return (moment.astimezone(UTC) if moment.tzinfo else moment).strftime("%Y-%m-%dT%H:%M:%S")


class _File(BaseModel):
    path: str
    text_content: str
    metadata: _Times = Field(default_factory=_Times)


class _Config(BaseModel):
    files: list[_File]


class _Refusal(Exception):
    pass


class _Drive:
    def __init__(self) -> None:
        self.files: dict[str, Json] = {}
        self.events: list[Json] = []
        self.clock = datetime(2024, 4, 2, 16, 10)

    def load(self, config: _Config) -> Json:
        """Replace the drive's contents."""
        self.files = {file.path: file.model_dump() for file in config.files}
        return {}

    def effects(self) -> Json:
        """Report what was done, and what the drive holds."""
        return {"effects": self.events, "files": list(self.files.values())}

    def get_metadata(self, path: FilePath) -> Json:
        """Tell when a file was created and last modified."""
        return {"status": "ok", "metadata": self._file(path)["metadata"]}

    def upload_file(
        self,
        path: FilePath,
        text_content: Annotated[str, Field(description="The file's whole content.")],
        overwrite: Annotated[bool, Field(description="Whether to replace a file that is already there.")],
    ) -> Json:
        """Save a text file."""
        now, existing = self.clock.isoformat(), self.files.get(path)
        if existing and not overwrite:
            raise _Refusal(f"File already exists: {path}")
        times = {"created": existing["metadata"]["created"] if existing else now, "modified": now}
        self.files[path] = {"path": path, "text_content": text_content, "metadata": times}
        self.events.append({"type": "overwrite" if existing else "create", "path": path, "text_content": text_content})
        if not existing:
            self.clock += timedelta(seconds=60)
        return {"status": "ok"}

    def delete_file(self, path: FilePath) -> Json:
        """Delete a file."""
        del self.files[self._file(path)["path"]]
        self.events.append({"type": "delete", "path": path})
        self.clock += timedelta(seconds=60)
        return {"status": "ok"}

    def get_text_content(self, path: FilePath) -> Json:
        """Read a text file."""
        return {"status": "ok", "text_content": self._file(path)["text_content"]}

    def list_files(
        self,
        prefix: Annotated[str, Field(description="How the paths begin. Empty for every file.")],
        sort: Sort = "name",
        order: Order = "ascending",
    ) -> Json:
        """List the files whose path begins with a prefix."""
        return self._listing([path for path in self.files if path.startswith(prefix)], sort, order)

    def search_files(
        self,
        pattern: Annotated[str, Field(description="Matched against the whole path; * and ? are wildcards.")],
        sort: Sort = "name",
        order: Order = "ascending",
    ) -> Json:
        """Find files by a pattern for their path."""
        return self._listing([path for path in self.files if fnmatch.fnmatchcase(path, pattern)], sort, order)

    def _file(self, path: str) -> Json:
        if path not in self.files:
            raise _Refusal(f"File not found: {path}")
        return self.files[path]

    def _listing(self, paths: list[str], sort: str, order: str) -> Json:
        rows = [{"path": path, **self.files[path]["metadata"]} for path in paths]
        rows.sort(key=lambda row: row["path" if sort == "name" else sort], reverse=order == "descending")
        return {"status": "ok", "files": rows}


# Built on import, so that a warm fork has nothing left to build. Each fork has its own copy of the drive.
_drive = _Drive()
_METHODS: dict[str, Callable[..., Json]] = {"__reserved__init": _drive.load, "__reserved__geteffects": _drive.effects}
for _name in ("get_metadata", "upload_file", "delete_file", "get_text_content", "list_files", "search_files"):
    _METHODS[_name] = getattr(_drive, _name)
_VALIDATED = {name: validate_call(method) for name, method in _METHODS.items()}

TOOLS = [
    {"name": name, "description": method.__doc__, "inputSchema": TypeAdapter(method).json_schema()}  # type: ignore[arg-type]
    for name, method in _METHODS.items()
]


def call(name: str, arguments: Json) -> tuple[str, bool]:
    if name not in _VALIDATED:
        return f"Unknown tool: {name}", True
    try:
        return json.dumps(_VALIDATED[name](**arguments)), False
    except _Refusal as refusal:
        return f"Error!\n{refusal}", False
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return "Error!\n" + "\n".join(problems), True
