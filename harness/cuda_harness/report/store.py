"""Reads and writes `results.json`."""

import json
import re
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path
from typing import Any

import msgspec

from cuda_harness.report.record import ExampleRecord, Results, TestRecord
from cuda_harness.report.words import encodable

_OMITTED_IF_EMPTY = [
    each.name for each in fields(ExampleRecord) if each.name not in ("sizes", "verdict", "checks")
]


class UnreadableResults(Exception):
    """The message names the file and the cause."""


def read_results(path: Path) -> Results:
    """`path` is the file, or the folder that holds it."""
    try:
        path = path / "results.json" if path.is_dir() else path
        return msgspec.json.decode(path.read_bytes(), type=Results)
    except OSError as error:
        raise UnreadableResults(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableResults(f"{path} is not a results.json of schema 1: {error}") from None


def json_lines(results: Results) -> Iterator[str]:
    """A line for each test's facts and one for each example: small, and easy to search with grep."""
    yield f'{_unclosed(results, leave_out="tests")},"tests":['
    for number, test in enumerate(results.tests):
        yield f'{"," if number else ""}\n{_unclosed(test, leave_out="examples")},"examples":[\n'
        yield b",\n".join(map(_example_line, test.examples)).decode()
        yield "\n]}"
    yield "\n]}\n"


def to_json(record: object) -> bytes:
    try:
        return msgspec.json.encode(record)
    except UnicodeEncodeError:  # It names a file in bytes that are not UTF-8.
        text = json.dumps(msgspec.to_builtins(record), ensure_ascii=False, separators=(",", ":"))
        return re.sub("[\ud800-\udfff]", lambda match: "\\" + encodable(match[0]), text).encode()


def json_schema() -> dict[str, Any]:
    """What `results.schema.json` holds. Running this module prints it."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Results)}


def _unclosed(record: Results | TestRecord, leave_out: str) -> str:
    kept = {name: value for name, value in vars(record).items() if name != leave_out}
    return to_json(kept).decode().removesuffix("}")


def _example_line(example: ExampleRecord) -> bytes:
    line: dict[str, Any] = {"sizes": example.sizes, "verdict": example.verdict, "checks": example.checks}
    for name in _OMITTED_IF_EMPTY:
        if value := getattr(example, name):
            line[name] = value
    return to_json(line)


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(json_schema()).decode()))
