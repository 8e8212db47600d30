"""Reads the arithmetic in a case's expressions, without evaluating anything that could make data."""

import ast
from collections.abc import Iterator
from contextlib import suppress
from copy import deepcopy

from cuda_harness.spec import Case
from cuda_harness.spec.builtins import cdiv, next_pow2
from cuda_harness.spec.case import Variant
from cuda_harness.spec.expression import Expression

FUNCTIONS = {"cdiv": cdiv, "next_pow2": next_pow2, "min": min, "max": max}
_ARITHMETIC_NODES = (ast.BinOp, ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod, ast.Call, ast.Load)


class Formulas(ast.NodeTransformer):
    """Rewrites an expression over the sizes alone: `cdiv(count, 2 * BLOCK)` as `cdiv(rows * cols, 512)`."""

    def __init__(self, case: Case, variant: Variant) -> None:
        self._sizes = set(case.size_names)
        self._known: dict[str, ast.expr] = {name: ast.Constant(value) for name, value in variant.items()}
        for name, expression in case.let.items():
            self._known[name] = self.of(expression)

    def of(self, expression: Expression) -> ast.expr:
        tree: ast.expr = self.visit(expression.tree)
        return tree

    def is_arithmetic(self, tree: ast.expr) -> bool:
        """Whether it is integer arithmetic on sizes, which is cheap at any of them."""
        return all(
            isinstance(node, _ARITHMETIC_NODES)
            or integer(node) is not None
            or (isinstance(node, ast.Name) and (node.id in self._sizes or node.id in FUNCTIONS))
            for node in ast.walk(tree)
        )

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return deepcopy(self._known.get(node.id, node)) if isinstance(node.ctx, ast.Load) else node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        node = super().generic_visit(node)
        if isinstance(node, ast.IfExp) and isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return _folded(node) if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare | ast.Call) else node


def integer(node: ast.AST) -> int | None:
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def integers(tree: ast.AST) -> set[int]:
    return {value for node in ast.walk(tree) if (value := integer(node)) is not None}


def divisors(tree: ast.AST) -> Iterator[int]:
    for node in ast.walk(tree):
        match node:
            case ast.BinOp(op=ast.FloorDiv() | ast.Mod() | ast.Div(), right=ast.Constant(int(divisor))):
                yield divisor
            case ast.Call(func=ast.Name("cdiv"), args=[_, ast.Constant(int(divisor))]):
                yield divisor
            case ast.BinOp(op=ast.RShift(), right=ast.Constant(int(bits))) if bits >= 0:
                yield 1 << bits


def items(tree: ast.expr) -> list[ast.expr]:
    """Of a shape, a grid or a block, which may have brackets of its own."""
    if isinstance(tree, ast.Tuple | ast.List):
        return [item for element in tree.elts for item in items(element)]
    return [tree]


def _folded(node: ast.expr) -> ast.expr:
    if all(part.id in FUNCTIONS for part in ast.walk(node) if isinstance(part, ast.Name)):
        # A real error is reported, with its place, when the case itself evaluates this.
        with suppress(Exception):
            if isinstance(value := eval(ast.unparse(node), dict(FUNCTIONS)), int):
                return ast.Constant(value)
    return node
