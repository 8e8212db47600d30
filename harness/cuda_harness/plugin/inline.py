"""A case written as Python values, read by the same loader as a `case.yaml`.

The values become the tree that YAML would have given, each placed where it stands in the calling file.
Functions and other objects reach the worker pickled, as the case's `reference.py`.
"""

import ast
import inspect
import io
import linecache
import marshal
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from numbers import Integral
from os import PathLike
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle

from cuda_harness.spec import Case
from cuda_harness.spec.case import Reference
from cuda_harness.spec.document import Items, Node, Table, Text
from cuda_harness.spec.loader import build_case
from cuda_harness.spec.span import Span

_OBJECTS = "_python"
_ONE_VARIANT = "A test runs one variant: use pytest.mark.parametrize, and give its value here."


def inline_case(
    spec: Mapping[str, Any],
    name: str,
    path: Path,
    call: inspect.Traceback,
    unimportable: Sequence[ModuleType],
) -> Case:
    """Paths start at the folder of `path`. The worker gets copies of what it needs from `unimportable`."""
    reader = _Reader(call, unimportable)
    root = reader.convert(spec, "", reader.call)
    # Set on the call's line, since a traceback takes it for the text of `path`.
    padding = "\n" * root.span.line
    source = f"{padding}import pickle as __pickle; {_OBJECTS} = [*map(__pickle.loads, {reader.pickles!r})]"
    return build_case(root, name, path, Reference(path, source.encode()))


class _Reader:
    def __init__(self, call: inspect.Traceback, unimportable: Sequence[ModuleType]) -> None:
        self._path = Path(call.filename)
        self._lines = linecache.getlines(call.filename)
        self._unimportable = unimportable
        self.call = _find_call("".join(self._lines), call)
        self.pickles: list[bytes] = []

    def convert(self, value: Any, key: str, syntax: ast.expr) -> Node:
        """`syntax` is the expression that gave `value`, or failing that the nearest one around it."""
        span = self._span(key, syntax, value)
        if key.startswith("variants."):
            return _variant(value, span)
        if isinstance(value, Mapping):
            return Table(span, tuple(self._entry(*entry, key, syntax) for entry in value.items()))
        if isinstance(value, list | tuple):
            parts = _elements(syntax, len(value))
            return Items(span, tuple(map(self.convert, value, [key] * len(value), parts)))
        if _reads_back_from_text(value):
            return Text(span, str(value))
        name = self._send(value, span)
        is_function = callable(value) and not isinstance(value, type)
        return Text(span, f"{name}({_arguments(value, span)})" if is_function else name)

    def _entry(self, name: Any, value: Any, parent: str, syntax: ast.expr) -> tuple[Text, Node]:
        name_syntax, value_syntax = _entries(syntax).get(name, (syntax, syntax))
        key = Text(self._span(parent, name_syntax, name), str(name))
        return key, self.convert(value, f"{parent}.{name}" if parent else str(name), value_syntax)

    def _span(self, key: str, syntax: ast.expr | ast.keyword, value: Any) -> Span:
        line = "".join(self._lines[syntax.lineno - 1 : syntax.lineno]).rstrip("\n")
        end = syntax.end_col_offset if syntax.end_lineno == syntax.lineno else None
        # The offsets count bytes.
        before = line.encode()[: syntax.col_offset].decode()
        text = line.encode()[syntax.col_offset : end].decode()
        span = Span(self._path, key, syntax.lineno - 1, len(before), len(text), line)
        return span.within(text.find(value), len(value)) if isinstance(value, str) else span

    def _send(self, value: Any, span: Span) -> str:
        """Returns the expression that gives `value` in the worker."""
        try:
            self.pickles.append(pickled(value, self._unimportable))
        except Exception as error:
            hint = "Examples run in another process, which gets a copy of this and of all that it uses."
            raise span.error(f"cannot be copied to the worker: {error}", hint) from None
        return f"{_OBJECTS}[{len(self.pickles) - 1}]"


def _variant(value: Any, span: Span) -> Text:
    only = value[0] if isinstance(value, list | tuple) and len(value) == 1 else value
    if not isinstance(only, str | Integral | float):
        raise span.error(f"expected one number, string or boolean, got {value!r:.60}", _ONE_VARIANT)
    return Text(span, str(only), quoted=isinstance(only, str))


def _reads_back_from_text(value: Any) -> bool:
    if type(value) is float:
        return math.isfinite(value)
    return value is None or type(value) in (bool, int) or isinstance(value, str | PathLike)


def _arguments(function: Callable[..., Any], span: Span) -> str:
    """Each parameter without a default gets the case's value of that name."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        raise span.error("cannot read this function's parameters", "Wrap it in a lambda.") from None
    return ", ".join(
        f"{each.name}={each.name}" if each.kind is each.KEYWORD_ONLY else each.name
        for each in parameters
        if each.default is each.empty and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    )


def _find_call(source: str, call: inspect.Traceback) -> ast.expr:
    end = (call.positions.end_lineno, call.positions.end_col_offset) if call.positions else None
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    whole_line = ast.Constant(None, lineno=call.lineno, col_offset=0)
    return next((node for node in calls if (node.end_lineno, node.end_col_offset) == end), whole_line)


def _entries(syntax: ast.expr) -> dict[Any, tuple[ast.expr | ast.keyword, ast.expr]]:
    if isinstance(syntax, ast.Dict):
        pairs = zip(syntax.keys, syntax.values, strict=True)
        return {key.value: (key, value) for key, value in pairs if isinstance(key, ast.Constant)}
    keywords = syntax.keywords if isinstance(syntax, ast.Call) else []
    return {keyword.arg: (keyword, keyword.value) for keyword in keywords}


def _elements(syntax: ast.expr, count: int) -> list[ast.expr]:
    elements = syntax.elts if isinstance(syntax, ast.List | ast.Tuple) else []
    return elements if len(elements) == count else [syntax] * count


def pickled(value: object, unimportable: Iterable[ModuleType]) -> bytes:
    """What comes from an `unimportable` module is copied whole, rather than named."""
    with ExitStack() as cleanup:
        for module in unimportable:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        stream = io.BytesIO()
        _Pickler(stream).dump(value)
        return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # cloudpickle would drop the file's name, by which a traceback points at the test.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)
