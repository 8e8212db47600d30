"""Reads and writes `results.json`."""

from pathlib import Path
from typing import Any

import msgspec

from harness.report.record import Results

# The results, the list of tests, a test, its list of examples: what lies deeper takes one line.
_EXPANDED_LEVELS = 4


class UnreadableResults(Exception):
    """The message names the file and the cause."""


def read_results(path: Path) -> Results:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Results)
    except OSError as error:
        raise UnreadableResults(f"cannot read {path}: {error.strerror}") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise UnreadableResults(f"{path} is not a results.json of schema 1: {error}") from None


def render_json(results: Results) -> str:
    """One example a line, so that thousands of them stay small and can be searched with grep."""
    document = msgspec.to_builtins(results)
    for test in document["tests"]:
        test["examples"] = [_without_empty_extras(example) for example in test["examples"]]
    return _lay_out(document, level=0) + "\n"


def json_schema() -> dict[str, Any]:
    """What `results.schema.json` holds. Running this module prints it."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **msgspec.json.schema(Results)}


def _without_empty_extras(example: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in example.items() if value or key in ("sizes", "checks")}


def _lay_out(value: Any, level: int) -> str:
    if not _is_worth_expanding(value, level):
        return msgspec.json.encode(value).decode()
    if isinstance(value, dict):
        opening, closing = "{}"
        items = [f"{_lay_out(key, level)}: {_lay_out(item, level + 1)}" for key, item in value.items()]
    else:
        opening, closing = "[]"
        items = [_lay_out(item, level + 1) for item in value]
    indent = "\n" + " " * level
    return opening + ",".join(f"{indent} {item}" for item in items) + indent + closing


def _is_worth_expanding(value: Any, level: int) -> bool:
    if level == _EXPANDED_LEVELS - 1:
        return isinstance(value, list) and any(isinstance(item, dict) for item in value)
    return level < _EXPANDED_LEVELS and isinstance(value, dict | list) and bool(value)


if __name__ == "__main__":
    print(msgspec.json.format(msgspec.json.encode(json_schema()).decode()))
