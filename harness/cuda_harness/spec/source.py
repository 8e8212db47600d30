"""Finding a case's CUDA source."""

import ast
import os
import re
import warnings
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from importlib.util import decode_source
from pathlib import Path
from typing import TypeGuard

from cuda_harness.errors import CaseError
from cuda_harness.spec.case import Source
from cuda_harness.spec.document import Node, listed, text
from cuda_harness.spec.span import Span, did_you_mean, shown

EXPORT_SUFFIX = ".repro.cu"
"""A program exported into a case's folder must not be taken for its source."""
_MAIN = re.compile(rb"^\s*int\s+main\s*\(", re.M)
"""Nor must one that drives it."""
_FIELD = re.compile(r"%%|%\((\w+)\)[sdifg]")
_TAKE_A_SOURCE = ("SourceModule", "DynamicSourceModule", "RawKernel", "RawModule", "dedent")

Complaint = Callable[[str, str], CaseError]
"""Makes an error from a problem and a hint."""


def find_source(node: Node | None, folder: Path, spec: Span, may_be_a_script: bool) -> Source:
    if node is not None:
        try:
            first, *others = (
                read_source(text(each).value, folder, each.span.error, may_be_a_script)
                for each in listed(node) or [node]
            )
            if others and any(each.is_a_script for each in (first, *others)):
                raise node.span.error("a script is the only source", "It reads or imports the others itself.")
            return replace(
                first, others=tuple(dict.fromkeys(each.path for each in others if each.path != first.path))
            )
        except (OSError, RuntimeError, ValueError) as error:
            raise node.span.error(f"cannot read the source: {error}") from None
    found = sources_in(folder)
    if len(without_main := [path for path in found if not _MAIN.search(path.read_bytes())]) == 1:
        found = without_main
    if len(found) != 1:
        problem = f"the folder has {', '.join(path.name for path in found) or 'no .cu file'}"
        raise spec.error(f"cannot choose a source: {problem}", "Name one with `source: kernel.cu`.")
    return Source(found[0])


def sources_in(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("[!.]*.cu") if not path.name.endswith(EXPORT_SUFFIX))


def read_source(name: str, folder: Path, error: Complaint, may_be_a_script: bool = False) -> Source:
    """`name` is a path from `folder`, or `file.py:NAME`."""
    match = re.fullmatch(r"(.*\.py):(\w+)", name)
    path = Path(os.path.normpath(folder / Path(match[1] if match else name).expanduser()))
    if not path.is_file():
        neighbours = [file.name for file in path.parent.glob("*")]
        hint = f"{did_you_mean(path.name, neighbours)}Paths start at {shown(folder)}/."
        raise error(f"there is no file {shown(path)}", hint)
    if path.suffix == ".py" and (match or not may_be_a_script):
        return _python_string(path, match[2] if match else None, error)
    return Source(path)


def _python_string(path: Path, name: str | None, error: Complaint) -> Source:
    try:
        script = decode_source(path.read_bytes())
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(script)
    except (SyntaxError, ValueError) as problem:
        raise error(f"cannot read {shown(path)}: {problem}", "") from None
    assigned = _assignments(tree)
    if name not in assigned:
        literals = ((found, _literal(value)) for found, values in assigned.items() for value in values)
        kernels = [found for found, literal in literals if literal and "__global__" in str(literal.value)]
        hint = f"Write {' or '.join(f'{path.name}:{found}' for found in kernels or ['NAME'])}."
        raise error(f"{path.name} assigns nothing to {name}" if name else "name the variable too", hint)
    if len(values := assigned[name]) > 1:
        lines = " and ".join(str(value.lineno) for value in values)
        raise error(f"{path.name} assigns to {name} on lines {lines}", "Give the source a name of its own.")
    if (literal := _literal(values[0])) is None:
        hint = "The file is read, not run. Use a plain string or a .cu file, with macros for what varies."
        raise error(f"{name} is not a plain string", hint)
    opening = re.match(r"""\w?("{3}|'{3})\\\n""", ast.get_source_segment(script, literal) or "")
    code = str(literal.value)
    if _is_template(tree, name, literal):
        code = _FIELD.sub(lambda field: field[1] or "%", code)
    return Source(path, code, literal.lineno + bool(opening))


def _is_template(tree: ast.AST, name: str | None, literal: ast.Constant) -> bool:
    """Whether the script fills it in with `%`. Each `%(NAME)s` then stands for a macro of that name."""
    templates = (node.left for node in ast.walk(tree) if _is_formatting(node))
    return any(each is literal or (isinstance(each, ast.Name) and each.id == name) for each in templates)


def _is_formatting(node: ast.AST) -> TypeGuard[ast.BinOp]:
    return isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod)


def _assignments(tree: ast.AST) -> dict[str | None, list[ast.expr]]:
    assigned: dict[str | None, list[ast.expr]] = defaultdict(list)
    for node in ast.walk(tree):
        if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign) and node.value:
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                if isinstance(target, ast.Name):
                    assigned[target.id].append(node.value)
    return assigned


def _literal(value: ast.expr) -> ast.Constant | None:
    """The string itself, or that in `SourceModule("..." % fields)`."""
    if _is_formatting(value):
        return _literal(value.left)
    if isinstance(value, ast.Call) and value.args and ast.unparse(value.func).endswith(_TAKE_A_SOURCE):
        return _literal(value.args[0])
    return value if isinstance(value, ast.Constant) and isinstance(value.value, str) else None
