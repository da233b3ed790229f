"""Text files as people save them: UTF-8, UTF-16 or UTF-32, with or without a byte-order mark, with any line ending."""

import codecs
import io
import sys
from collections.abc import Iterator
from json import detect_encoding
from pathlib import Path

from thinkingbox.core.errors import InputError, NotFoundError
from thinkingbox.core.text import suggest


def read_text(path: Path | str) -> str:
    """The whole file, with every line ending as `\\n`."""
    with _open(Path(path)) as file:
        try:
            return io.TextIOWrapper(file, detect_encoding(file.peek(4))).read()
        except UnicodeDecodeError as error:
            raise _undecodable(path, 1, error) from None


def read_lines(source: Path | str, longest: int = sys.maxsize - 2) -> Iterator[str]:
    """Stream a file, or standard input for `-`.

    Only `\\n` ends a line, and `\\r\\n` is given as `\\n`. A last line that was cut short has no line end; a character
    cut in half there becomes U+FFFD. A line of over `longest` bytes is refused before the rest of it is read.
    """
    piped = str(source) == "-"
    name, number = "standard input" if piped else source, 1
    with open(sys.stdin.fileno(), "rb", closefd=False) if piped else _open(Path(source)) as file:
        text = io.TextIOWrapper(file, detect_encoding(file.peek(4)), errors=__name__, newline="\n")
        try:
            while line := text.readline(longest + 2):
                content = line.removesuffix("\n").removesuffix("\r")
                if len(content.encode()) > longest:
                    raise InputError(f"{name}:{number}: this line is over the limit of {longest >> 20} MiB. Delete it.")
                yield content + "\n" if line.endswith("\r\n") else line
                number += 1
        except UnicodeDecodeError as error:
            raise _undecodable(name, number, error) from None


def _replace_cut_character(error: UnicodeError) -> tuple[str, int]:
    if isinstance(error, UnicodeDecodeError) and error.reason in ("unexpected end of data", "truncated data"):
        return "\ufffd", len(error.object)
    raise error


codecs.register_error(__name__, _replace_cut_character)


def _open(path: Path) -> io.BufferedReader:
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
    advice = "Save the file as UTF-8."
    if Path(name).suffix.lower() in (".csv", ".tsv"):
        advice += ' Its bytes do not say whether it is Windows-1252 or another encoding. In Excel, choose "CSV UTF-8".'
    return InputError(f"{name}:{line}: this is not {error.encoding.upper()} text. {advice}")
