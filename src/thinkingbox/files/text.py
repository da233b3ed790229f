"""Text files as people save them: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, with any line ending."""

import codecs
import io
import sys
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.text import suggest

_CHUNK = 1 << 18

# UTF-32's little-endian mark starts with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
# Without a mark, the zero bytes of the first two ASCII characters give the encoding away.
_ZEROS = {"x000": "utf-32-le", "000x": "utf-32-be", "x0x0": "utf-16-le", "0x0x": "utf-16-be"}


def read_text(path: Path | str) -> str:
    """The whole file, with every line ending as `\\n`."""
    with _open(Path(path)) as file:
        data = file.read()
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        raise _undecodable(path, 1, error) from None
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def read_lines(source: Path | str, longest: int = sys.maxsize) -> Iterator[str]:
    """Stream a file, or standard input for `-`.

    Only `\\n` ends a line, and `\\r\\n` is given as `\\n`. A last line that was cut short has no line end; a character
    cut in half there becomes U+FFFD. A line of over `longest` bytes is refused before the rest of it is read.
    """
    piped = str(source) == "-"
    with nullcontext(sys.stdin.buffer) if piped else _open(Path(source)) as file:
        pending: list[str] = []
        name, number, size = "standard input" if piped else source, 1, 0
        for text in _decode(file, name):
            *ends, rest = text.split("\n")
            if (size := size + len((ends[0].removesuffix("\r") if ends else rest).encode())) > longest:
                raise InputError(f"{name}:{number}: this line is over the limit of {longest >> 20} MiB. Delete it.")
            if ends:
                number, size = number + len(ends), len(rest.encode())
            for end in ends:
                yield "".join([*pending, end]).removesuffix("\r") + "\n"
                pending.clear()
            pending.append(rest)
        if last := "".join(pending):
            yield last


def encoding_of(start: bytes) -> str:
    """The codec for a file that starts with these bytes; four are enough."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding
    return _ZEROS.get("".join("x" if byte else "0" for byte in start[:4]), "utf-8")


def _decode(file: BinaryIO, name: Path | str) -> Iterator[str]:
    data = file.read(4)
    decoder = codecs.getincrementaldecoder(encoding_of(data))()
    line = 1
    while data:
        try:
            text = decoder.decode(data)
        except UnicodeDecodeError as error:
            raise _undecodable(name, line, error) from None
        line += text.count("\n")
        yield text
        data = file.read1(_CHUNK) if isinstance(file, io.BufferedIOBase) else file.read(_CHUNK)
    if decoder.getstate()[0]:
        yield "\ufffd"


def _open(path: Path) -> BinaryIO:
    try:
        return path.open("rb")
    except (FileNotFoundError, NotADirectoryError):
        if not path.parent.is_dir():
            raise NotFoundError(f"{path}: there is no folder {path.parent}. Check the path.") from None
        beside = [other.name for other in path.parent.iterdir() if other.suffix == path.suffix]
        advice = suggest(path.name, beside) if beside else "Check the path."
        raise NotFoundError(f"{path}: there is no such file. {advice}") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file.") from None


def _undecodable(name: Path | str, first_line: int, error: UnicodeDecodeError) -> InputError:
    if first_line == 1 and error.object.startswith(b"\x1f\x8b"):
        return InputError(f"{name}: this is compressed. Unpack it first, with gunzip or zcat.")
    line = first_line + error.object[: error.start].decode(error.encoding, "replace").count("\n")
    return InputError(f"{name}:{line}: this is not {error.encoding.upper()} text. Save the file as UTF-8.")
