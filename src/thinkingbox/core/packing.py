"""Bulky JSON inside a record, as base64 of one Zstandard frame with its size and checksum.

A state often holds near copies of a whole database, too far apart for zlib's window.
"""

import base64
import threading
from typing import Any

from thinkingbox.core import jsonio

_MOST_BYTES = 1 << 30
_LEVEL = 3
_kept = threading.local()
"""Making a coder costs more than using it on a small state, and no two threads may share one."""


def pack(data: bytes, level: int = _LEVEL) -> str:
    # Graders never call this, and each module that they hold makes their forks dearer.
    import zstandard

    kept = vars(_kept) if level == _LEVEL else {}
    if "packer" not in kept:
        kept["packer"] = zstandard.ZstdCompressor(level, write_checksum=True)
    return base64.b64encode(kept["packer"].compress(data)).decode()


def unpack(text: str) -> Any:
    """Raises `ValueError` if it is damaged."""
    return jsonio.loads(unpacked_bytes(text))


def unpacked_bytes(text: str) -> bytes:
    import zstandard

    frame = base64.b64decode(text)
    try:
        if not 0 <= zstandard.frame_content_size(frame) <= _MOST_BYTES:
            raise ValueError("The frame is too large, or does not give its size.")
        if not hasattr(_kept, "unpacker"):
            _kept.unpacker = zstandard.ZstdDecompressor()
        return bytes(_kept.unpacker.decompress(frame))
    except zstandard.ZstdError as error:
        raise ValueError(str(error)) from None
