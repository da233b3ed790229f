"""Gathers a reply of unknown length. All but a small one waits on disk, so refusing a huge one takes no memory."""

from tempfile import SpooledTemporaryFile

from thinkingbox.core.errors import Fault

_MOST_IN_MEMORY = 4 << 20


class Spool:
    def __init__(self) -> None:
        self.size = 0
        self._file: SpooledTemporaryFile[bytes] | None = None

    def add(self, data: bytes) -> None:
        self._file = self._file or SpooledTemporaryFile(_MOST_IN_MEMORY)  # noqa: SIM115
        try:
            self._file.write(data)
        except OSError as error:
            raise Fault("harness", f"No room for a tool server's reply: {error}. Free some in TMPDIR.") from None
        self.size += len(data)

    def take(self, last: bytes = b"") -> bytes:
        """What was added, and then `last`. The spool is empty again."""
        if self._file is None:
            return last
        self.add(last)
        self._file.seek(0)
        data = self._file.read()
        self.close()
        return data

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self.size = None, 0
