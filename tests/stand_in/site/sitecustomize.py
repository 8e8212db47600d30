"""Python runs this as it starts, so a process with this folder on its path has the stand-in for a GPU."""

from tests.stand_in.hardware import plug_in

plug_in()
