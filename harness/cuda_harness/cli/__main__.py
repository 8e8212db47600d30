"""Chooses a command and runs it."""

import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from functools import partial
from importlib import import_module

from cuda_harness.errors import CaseError, Unavailable
from cuda_harness.report.words import for_log, printable

COMMANDS = {
    "run": "run a whole program once with every check, with or without a GPU",
    "new": "write a case for a kernel, or for the function that launches it",
    "check": "validate cases without running their kernels",
    "repro": "export a failing example as a standalone CUDA program",
    "merge": "merge the results of several runs into one report",
    "scorecard": "score the search on a corpus of known bugs",
    "install-pycuda": "build and install PyCUDA, with or without a driver",
}


def main(argv: Sequence[str] | None = None) -> int:
    words = sys.argv[1:] if argv is None else list(argv)
    parser = ArgumentParser(
        prog="cuda-harness", description="Checks CUDA programs, and serves the cases that pytest runs."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parse = partial(parser.parse_args, words)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary)
        if words[:1] == [name]:  # The others' imports would only slow it.
            module = import_module(f"cuda_harness.cli.{name.replace('-', '_')}")
            command.description = module.__doc__
            module.add_arguments(command)
            parse = partial(module.parse, command, words[1:]) if hasattr(module, "parse") else parse
    arguments = parse()
    try:
        return int(module.run(arguments))
    except (CaseError, Unavailable, OSError) as error:
        print(for_log(printable(f"error: {error}")), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


if __name__ == "__main__":
    sys.exit(main())
