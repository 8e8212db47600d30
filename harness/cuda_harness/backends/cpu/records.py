"""The runtime's records of what it found. These mirror the declarations in runtime/runtime.h."""

import ctypes
from enum import IntEnum, auto


class Kind(IntEnum):
    OUT_OF_BOUNDS = 0
    MISALIGNED = auto()
    WILD_POINTER = auto()
    READ_ONLY = auto()
    RACE = auto()
    UNWRITTEN_MEMORY = auto()
    UNDEFINED_VARIABLE = auto()
    ABSENT_LANE = auto()
    DIFFERENT_BARRIERS = auto()
    STUCK_AT_BARRIER = auto()
    STUCK_IN_WARP = auto()
    OUTSIDE_MASK = auto()
    PARTIAL_WARP = auto()
    ENDLESS = auto()
    ASSERTION = auto()
    TRAP = auto()
    BAD_JUMP = auto()
    STACK_OVERFLOW = auto()
    REFUSED = auto()
    SPLIT_WARP = auto()
    WRONG_SPACE = auto()
    BROKEN_RULE = auto()


class Space(IntEnum):
    GLOBAL = 1
    CONSTANT = auto()
    SHARED = auto()
    LOCAL = auto()
    PARAMETER = auto()


class Action(IntEnum):
    READ = 0
    WRITE = auto()
    UPDATE = auto()


class Party(ctypes.Structure):
    """A thread, and what it did where. Blocks and threads are numbered with x fastest."""

    _fields_ = (
        ("block", ctypes.c_uint64),
        ("thread", ctypes.c_uint32),
        ("site", ctypes.c_uint32),
        ("action", ctypes.c_uint32),
    )


class Record(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_uint32),
        ("region", ctypes.c_uint32),
        ("width", ctypes.c_uint32),
        ("detail", ctypes.c_uint32),
        ("size", ctypes.c_uint64),
        ("count", ctypes.c_uint64),
        ("offset", ctypes.c_int64),
        ("furthest", ctypes.c_int64),
        ("party", Party),
        ("other", Party),
        ("text", ctypes.c_char_p),
    )


def read_records(runtime: ctypes.CDLL, count: int) -> list[Record]:
    first = ctypes.pointer(Record.in_dll(runtime, "harness_records"))
    return [Record.from_buffer_copy(first[index]) for index in range(count)]
