"""Whether an argument or an input changes the result at all, which a value within tolerance cannot tell."""

import ast
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from numbers import Real

import numpy as np

from cuda_harness.errors import CaseError, OverBudget, Unsupported
from cuda_harness.example.data import Data
from cuda_harness.example.dtypes import Array, read_only
from cuda_harness.example.execution import ON_THE_CPU, Executions
from cuda_harness.example.host import Host
from cuda_harness.example.request import Operand
from cuda_harness.example.values import Judge
from cuda_harness.spec import Case, Scope
from cuda_harness.spec.case import CallSpec, LaunchSpec, Role
from cuda_harness.spec.expression import Expression

_OTHER_NUMBERS = ("{0} * 2 + 1", "{0} * 0", "{0} - {0} * 2", "{0} * 4096")
"""Each keeps the type. A threshold or a clamp may need any of them."""


def argument_lists(case: Case) -> Sequence[LaunchSpec | CallSpec]:
    return case.calls or case.launches


def arguments_of(spec: LaunchSpec | CallSpec) -> list[ast.expr]:
    """Empty where their positions cannot be told from the text."""
    tree = spec.args.tree
    items = tree.elts if isinstance(tree, ast.Tuple) else []
    if len(items) == 1 and isinstance(items[0], ast.List | ast.Tuple):
        items = items[0].elts
    return [] if any(isinstance(each, ast.Starred) for each in items) else items


def operands_of(case: Case) -> list[Operand]:
    found = [Operand(name) for name, spec in case.buffers.items() if spec.role is Role.INPUT]
    for launch, spec in enumerate(argument_lists(case)):
        found += (
            Operand("", launch, position)
            for position, tree in enumerate(arguments_of(spec))
            if not any(getattr(node, "id", None) in case.buffers for node in ast.walk(tree))
        )
    return found


class Influence:
    """In one example, on the CPU, where the same operands always give the same bits."""

    def __init__(self, data: Data, host_for: Callable[[Data], Host], executions: Executions) -> None:
        self._data, self._scope, self._case = data, data.scope, data.scope.case
        self._host_for, self._executions = host_for, executions
        self._usual = self._outcome(data)

    def of(self, operand: Operand) -> bool | None:
        """None if the result is not expected to depend on it here."""
        if operand.input:
            tree: ast.expr = ast.Name(operand.input, ast.Load())
            changes = list(self._other_inputs(operand.input))
        else:
            spec = argument_lists(self._case)[operand.launch]
            tree, changes = (
                arguments_of(spec)[operand.position],
                list(self._other_arguments(spec, operand.position)),
            )
        try:
            if any(self._outcome(each) != self._usual for each in changes):
                return True
        except (CaseError, OverBudget, Unsupported):
            return True
        if not any(_contains(entry.value, tree) for entry in self._case.expect):
            return False if changes else None
        with suppress(CaseError):  # The reference need not take them.
            usual = _expected(self._data)
            if any(_expected(each) != usual for each in changes):
                return False
        return None

    def _outcome(self, data: Data) -> object:
        result = self._executions.run(self._host_for(data), ON_THE_CPU)
        judged = {name for entry in self._case.expect for name in entry.key.names}
        verdicts = [(finding.verdict, finding.locations) for finding in result.findings]
        return verdicts, [
            buffer.raw.tobytes() for buffer in result.buffers if buffer.name in judged and not buffer.is_input
        ]

    def _other_inputs(self, name: str) -> Iterator[Data]:
        usual = self._data.initial(name)
        for byte in (0x00, 0xFF, 0x3F) if usual.size else ():
            other = np.empty_like(usual)
            other.ravel("K").view(np.uint8).fill(byte)
            yield self._with(self._scope, {name: read_only(other)})

    def _other_arguments(self, spec: LaunchSpec | CallSpec, position: int) -> Iterator[Data]:
        scope, text = self._scope, ast.unparse(arguments_of(spec)[position])
        if isinstance(spec, LaunchSpec) and not scope.holds(spec.when, self._data.initial):
            return
        value = scope.evaluate(Expression.parse(text, spec.args.span), lambda _: None)
        is_flag = isinstance(value, bool | np.bool_)
        for template in ("not {0}",) if is_flag else _OTHER_NUMBERS if isinstance(value, Real) else ():
            other = ast.parse(template.format(f"({text})"), mode="eval").body
            case = _with_argument(self._case, spec, position, other)
            yield self._with(Scope(case, scope.variant, scope.sizes, scope.seed), {})

    def _with(self, scope: Scope, arrays: dict[str, Array]) -> Data:
        return Data(
            scope, self._data.kind, {name: self._data.initial(name) for name in self._case.buffers} | arrays
        )


def _with_argument(case: Case, spec: LaunchSpec | CallSpec, position: int, other: ast.expr) -> Case:
    """In `expect` too, wherever that spells it alike."""
    trees = arguments_of(spec)
    usual, trees[position] = trees[position], other
    args = Expression.parse(", ".join(map(ast.unparse, trees)), spec.args.span, as_list=True)
    return replace(
        case,
        launches=tuple(replace(each, args=args) if each is spec else each for each in case.launches),
        calls=tuple(replace(each, args=args) if each is spec else each for each in case.calls),
        expect=tuple(replace(each, value=_replaced(each.value, usual, other)) for each in case.expect),
    )


def _expected(data: Data) -> list[bytes]:
    return [Judge(entry, data).expected.tobytes() for entry in data.scope.case.expect]


def _contains(expression: Expression, part: ast.expr) -> bool:
    return ast.dump(part) in map(ast.dump, ast.walk(expression.tree))


def _replaced(expression: Expression, old: ast.expr, new: ast.expr) -> Expression:
    class Replacer(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            is_old = ast.dump(node) == ast.dump(old)
            return new if is_old else self.generic_visit(node)

    return Expression.parse(ast.unparse(Replacer().visit(expression.tree)), expression.span)
