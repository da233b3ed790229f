"""A stored state is graded again, so damage to it must never read as another state."""

import base64
import random

import pytest
import zstandard

from thinkingbox.core import jsonio
from thinkingbox.core.packing import pack, unpack

STATE = {"orders": [{"id": number, "note": random.Random(number).randbytes(8).hex()} for number in range(20)]}


def read(frame):
    try:
        return unpack(base64.b64encode(frame).decode())
    except ValueError:
        return "refused"


def test_no_flipped_bit_or_cut_gives_another_state():
    frame = base64.b64decode(pack(jsonio.dumps(STATE)))
    flipped = (
        frame[:at] + bytes([frame[at] ^ 1 << bit]) + frame[at + 1 :] for at in range(len(frame)) for bit in range(8)
    )

    assert read(frame) == STATE
    assert all(read(each) in (STATE, "refused") for each in flipped)
    assert {read(frame[:size]) for size in range(len(frame))} == {"refused"}


def test_a_frame_that_claims_a_huge_size_is_refused_before_it_is_unpacked():
    start = zstandard.ZstdCompressor().compressobj(size=1 << 40)
    frame = start.compress(b"[") + start.flush(zstandard.COMPRESSOBJ_FLUSH_BLOCK)

    with pytest.raises(ValueError, match="too large"):
        unpack(base64.b64encode(frame).decode())
