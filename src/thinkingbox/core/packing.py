"""Bulky JSON inside a record, as base64 of one Zstandard frame with its size and checksum.

A state often holds near copies of a whole database, too far apart for zlib's window.
"""

import base64
from typing import Any

from thinkingbox.core import jsonio

_MOST_BYTES = 1 << 30


def pack(data: bytes, level: int = 3) -> str:
    # Graders never call this, and each module that they hold makes their forks dearer.
    import zstandard

    return base64.b64encode(zstandard.ZstdCompressor(level, write_checksum=True).compress(data)).decode()


def unpack(text: str) -> Any:
    """Raises `ValueError` if it is damaged."""
    return jsonio.loads(unpacked_bytes(text))


def unpacked_bytes(text: str) -> bytes:
    import zstandard

    frame = base64.b64decode(text)
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= _MOST_BYTES:
            raise ValueError("The frame is too large, or does not give its size.")
        return zstandard.decompress(frame)
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
