"""Finding a case's CUDA source."""

import ast
import os
import re
from pathlib import Path

from harness.spec.case import Source
from harness.spec.document import Node, text
from harness.spec.place import Place, did_you_mean, shown

EXPORT_SUFFIX = ".repro.cu"
"""A program exported into a case's folder must not be taken for its source."""


def find_source(node: Node | None, folder: Path, spec: Place) -> Source:
    if node is None:
        return _only_source(folder, spec)
    match = re.fullmatch(r"(.*\.py):(\w+)", text(node).value)
    path = Path(os.path.normpath(folder / Path(match[1] if match else text(node).value).expanduser()))
    if not path.is_file():
        neighbours = [file.name for file in path.parent.glob("*")]
        hint = f"{did_you_mean(path.name, neighbours)}The path is relative to the spec's folder."
        raise node.place.error(f"there is no file {shown(path)}", hint)
    return _python_string(path, match[2], node.place) if match else Source(path)


def _only_source(folder: Path, spec: Place) -> Source:
    found = sorted(path for path in folder.glob("[!.]*.cu") if not path.name.endswith(EXPORT_SUFFIX))
    if len(found) != 1:
        problem = f"the folder has {', '.join(path.name for path in found) or 'no .cu file'}"
        raise spec.error(f"cannot choose a source: {problem}", "Name one with `source: kernel.cu`.")
    return Source(found[0])


def _python_string(path: Path, name: str, place: Place) -> Source:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise place.error(f"{shown(path)}:{error.lineno}: SyntaxError: {error.msg}") from None
    assigned = {
        target.id: node.value
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign)
        for target in node.targets
        if isinstance(target, ast.Name)
    }
    if name not in assigned:
        raise place.error(f"{path.name} assigns nothing to {name}", did_you_mean(name, assigned))
    value = assigned[name]
    if not (isinstance(value, ast.Constant) and isinstance(value.value, str)):
        raise place.error(f"{name} is not a plain string", "The file is read, not run.")
    return Source(path, value.value, value.lineno)
