"""What a pass did, and failed to do, to the buffers, whatever the values should be."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np

from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, bits, components, same_bytes
from cuda_harness.example.execution import POISON, Execution
from cuda_harness.example.regions import describe_region, error_map, first_index, subscript
from cuda_harness.example.selection import (
    Selected,
    collapse,
    differences,
    holding,
    identical,
    overwritten,
    select,
)
from cuda_harness.findings import Finding, Verdict, spoils_values
from cuda_harness.spec import Scope
from cuda_harness.spec.case import Role
from cuda_harness.spec.expression import Expression

SECOND_POISON = 0x7B
OTHER_POISONS = (SECOND_POISON, 0xFB, 0x00)
"""Large, large and negative, and zero: NaN hides in `fmaxf`, and a large value in `fminf`."""

Replay = Callable[[int, int], Execution]
"""Runs the pass again with a poison for outputs, its second argument, and one for the rest."""
Masks = dict[str, list[Array]]


def modified_inputs(data: Data, result: Execution) -> Iterator[Finding]:
    for buffer in result.copied_inputs:
        before = data.initial(buffer.name)
        if same_bytes(before, buffer.array):
            continue
        parts = zip(components(before), components(buffer.array), strict=True)
        masks = [mask for old, new in parts if (mask := bits(old) != bits(new)).any()]
        if masks:
            changed = _union(masks, before.ndim)
            index = first_index(changed)
            message = (
                f"{np.count_nonzero(changed)} of {changed.size} elements of the input {buffer.name} changed"
            )
            was, now = before[index], buffer.array[index]
            details = {
                "first": f"{subscript(buffer.name, index)} was {was!s}, and is now {now!s}",
                "region": describe_region(buffer.name, changed),
            }
            yield Finding(
                Verdict.INPUT_MODIFIED, message, (), details, buffer.name, error_map(buffer.name, changed)
            )


def unwritten_output(
    key: Expression, scope: Scope, result: Execution, again: Callable[[], Execution]
) -> Finding | None:
    """A right answer may equal one poison, so an element must also follow the second, in the pass `again`."""
    final = result.final
    names = [name for name in key.names if name in final and scope.case.buffers[name].unwritten]
    masks = _nonempty({name: holding(final[name], POISON) for name in names})
    if not masks or _dependence(key, scope, final, masks) is None:
        return None
    second = again().final
    masks = _nonempty({name: _both(masks[name], holding(second[name], SECOND_POISON)) for name in masks})
    where = _dependence(key, scope, final, masks) if masks else None
    return None if where is None else _unwritten_finding(key, final, masks, where)


def result_depends_on_poison(scope: Scope, result: Execution, replay: Replay) -> bool:
    final = result.final
    outputs = [
        name for name, spec in scope.case.buffers.items() if spec.role is Role.OUTPUT and spec.unwritten
    ]
    for poison in OTHER_POISONS:
        again = replay(poison, poison ^ 1)
        if _faults(again) - _faults(result):
            return True
        other = again.final
        # Outputs have a poison of their own, so that elements that are merely unwritten can be set aside.
        for name in outputs:
            unwritten = _both(holding(final[name], POISON), holding(other[name], poison ^ 1))
            other[name] = overwritten(other[name], unwritten, POISON)
        if not all(
            identical(select(e.key, scope, final), select(e.key, scope, other)) for e in scope.case.expect
        ):
            return True
    return False


def _faults(result: Execution) -> set[object]:
    return {(each.verdict, each.locations) for each in result.findings if spoils_values([each])}


def elements_that_differ(
    key: Expression, scope: Scope, result: Execution, others: Iterable[Execution]
) -> Array:
    """A mask over what the key selects, or a single True where the passes cannot even be compared."""
    selected, differ = select(key, scope, result.final), np.array(False)
    for other in others:
        differ = differ | (_changes(selected, select(key, scope, other.final)) if other.finished else True)
    return np.asarray(differ)


def _changes(before: Selected, after: Selected) -> Array:
    if isinstance(before, CaseError) or isinstance(after, CaseError) or before.shape != after.shape:
        return np.array(not identical(before, after))
    return differences(before, after)


def _dependence(key: Expression, scope: Scope, final: Mapping[str, Array], masks: Masks) -> Array | None:
    """Where the key's result changes with the masked elements; None if nowhere."""
    before = select(key, scope, final)
    for poison in OTHER_POISONS:
        changed = {name: overwritten(final[name], masks[name], poison) for name in masks}
        if (where := _changes(before, select(key, scope, {**final, **changed}))).any():
            return where
    return None


def _unwritten_finding(key: Expression, final: Mapping[str, Array], masks: Masks, where: Array) -> Finding:
    name = next(iter(masks))
    label, tail = key.text, ""
    if not _is_selection(key) or not where.ndim:
        label, tail = name, f", and {key.text} depends on them" * (name != key.text)
        where = _union(masks[name], final[name].ndim)
    count = np.count_nonzero(where)
    message = (
        f"{count} of {where.size} elements of {label} {'was' if count == 1 else 'were'} never written{tail}"
    )
    details = {"region": describe_region(label, where)}
    return Finding(Verdict.UNWRITTEN_OUTPUT, message, (), details, name, error_map(label, where))


def _is_selection(key: Expression) -> bool:
    """As in `image[:, :w]`, where each element of the result is one of the buffer."""
    tree = key.tree
    while isinstance(tree, ast.Subscript):
        tree = tree.value
    return isinstance(tree, ast.Name)


def _nonempty(masks: Masks) -> Masks:
    return {name: parts for name, parts in masks.items() if any(map(np.count_nonzero, parts))}


def _both(first: list[Array], second: list[Array]) -> list[Array]:
    return [one & other for one, other in zip(first, second, strict=True)]


def _union(masks: list[Array], ndim: int) -> Array:
    return np.asarray(np.logical_or.reduce([collapse(mask, ndim) for mask in masks]))
