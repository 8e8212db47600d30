"""Tagged pointers, and the structures that the host shares with `checks.cu`.

A kernel never sees a real address. Array number `id` appears to start at `id << 56`, or in the 32-bit shared
window at `id << 24`, so rounding a pointer to the nearest start names its array, even for `x[-1]`.
A generic pointer to shared memory is the 32-bit one under `SHARED_TAG`. Id 0 is memory that is not tracked.
"""

from enum import IntEnum

import numpy as np

GLOBAL_SHIFT = 56
SHARED_SHIFT = 24
SHARED_TAG = 255
MOST_IDS = 254
UNTRACKED_BYTES = 1 << GLOBAL_SHIFT - 1
"""Id 0 counts as one array of this size at address 0."""
NEAR_NULL = 1 << 20
FIRST_SHARED_RECORD = 256
"""A record names shared array `id` as this plus `id`."""
LOCAL_RECORD = 512

SHARED_SINK_BYTES = 128
"""A skipped access goes to a sink. This one is at the start of shared memory."""
GLOBAL_SINK_BYTES = 1 << 16

LINE_MARKS_NAME = "__harness_line_marks"
STATE_NAME = "__harness_state"
ARENA_NAME = "__harness_shared"

STATE = np.dtype(
    [
        ("globals", [("base", "u8"), ("size", "u8")], 256),
        ("shared", [("offset", "u4"), ("size", "u4")], 256),
        ("log", "u8"),
        ("sink", "u8"),
        ("dynamic_bytes", "u8"),
        ("stray_byte", "u8"),
        ("grid_state", "u8"),
    ]
)


class Fault(IntEnum):
    OUT_OF_BOUNDS = 0
    MISALIGNED = 1
    WILD = 2
    ASSERT = 3
    TRAP = 4


RECORD = np.dtype(
    [
        *((name, "u8") for name in ("count", "rank", "furthest", "size")),
        ("offset", "i8"),
        *((name, "u4") for name in ("lock", "array", "width", "alignment")),
        ("block", "u4", 3),
        ("thread", "u4", 3),
        ("text", "S128"),
    ]
)
"""The log has one of these for each access_id and fault."""
LOG_HEADER_BYTES = 8 + 4 * (1 << 14)
"""A word that says whether anything happened, and the tallies."""


def state_field(name: str) -> int:
    assert STATE.fields is not None
    return int(STATE.fields[name][1])
