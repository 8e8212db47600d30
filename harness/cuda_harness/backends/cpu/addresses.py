"""How the runtime numbers memory. This mirrors the section on addresses in runtime/ptx.h."""

DYNAMIC_SHARED, RESERVED_SHARED, PARAMETERS, FIRST_VARIABLE = 1, 2, 3, 4
LAST_SHARED = 255
"""A shared-space address has eight bits for its region."""
FIRST_FRAME = 1 << 16


def address(region: int) -> int:
    return region << 40 | 1 << 39


def function_address(number: int) -> int:
    """In no region, so that loading from it is a wild access."""
    return address(2 * FIRST_FRAME) + 16 * number
