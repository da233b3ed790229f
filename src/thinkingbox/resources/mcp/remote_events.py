"""Server-sent events, from bytes that arrive in pieces of any size."""

from dataclasses import dataclass

from thinkingbox.resources.mcp.spool import Spool


@dataclass(frozen=True)
class Event:
    name: str
    data: bytes
    id: str | None
    retry_seconds: float | None


class EventParser:
    def __init__(self) -> None:
        self.pending = 0
        """Bytes held for an event that has not ended."""
        self._line = Spool()
        self._after_return = False
        self._data = Spool()
        self._fields: dict[bytes, str] = {}

    def feed(self, chunk: bytes) -> list[Event]:
        events = []
        for piece in chunk.splitlines(keepends=True):
            # A chunk may end between the two halves of a CRLF.
            split, self._after_return = self._after_return and piece == b"\n", piece.endswith(b"\r")
            if split:
                continue
            self.pending += len(piece)
            if not piece.endswith((b"\r", b"\n")):
                self._line.add(piece)
            elif line := self._line.take(piece.rstrip(b"\r\n")):
                self._note(line)
            elif event := self._finish():
                events.append(event)
        return events

    def close(self) -> None:
        self._line.close()
        self._data.close()

    def _note(self, line: bytes) -> None:
        field, _, value = line.partition(b":")
        value = value.removeprefix(b" ")
        if field == b"data":
            self._data.add(value + b"\n")
        elif field in (b"event", b"id", b"retry"):
            self._fields[field] = value.decode(errors="replace")

    def _finish(self) -> Event | None:
        data, fields = self._data.take(), self._fields
        self._fields, self.pending = {}, 0
        if not data and not fields:
            return None
        retry = fields.get(b"retry", "")
        seconds = int(retry) / 1000 if retry.isdecimal() else None
        return Event(fields.get(b"event") or "message", data[:-1], fields.get(b"id"), seconds)
