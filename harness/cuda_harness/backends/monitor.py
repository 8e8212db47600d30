"""How an example tells the process around it what it is doing."""

from enum import StrEnum


class Phase(StrEnum):
    """Announced before it starts, so that a death or a hang can be charged to it."""

    COMPILE = "compiling"
    HOST = "making data or evaluating the reference"
    HOST_CODE = "running the host code"
    CHECKED_LAUNCH = "running the bounds-checked build"
    LAUNCH = "running the kernel"
    RACE_CHECK = "running the race checker"


class Monitor:
    """This one listens to nothing."""

    def announce(self, phase: Phase, launch: int = 0) -> None:
        """`launch` counts within an execution."""

    def take_output(self) -> str:
        """What has been printed since the last call."""
        return ""
