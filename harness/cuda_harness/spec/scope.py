"""Evaluating a case's expressions for one variant and one choice of sizes."""

import hashlib
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cache
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from cuda_harness.build.signature import C_NAMES
from cuda_harness.errors import CaseError
from cuda_harness.spec.builtins import DTYPES, describe_exception, global_names
from cuda_harness.spec.case import Case, Name, Variant
from cuda_harness.spec.expression import DOLLAR, Expression
from cuda_harness.spec.span import Span
from cuda_harness.spec.tensors import without_tensor

T = TypeVar("T")
BufferLookup = Callable[[str], Any]
"""Gives a buffer's contents by name, a launch loop its `buffers`, and a call its `host` and `stream`."""
PLACEHOLDER = re.compile(rf"[${DOLLAR}]([A-Za-z_][A-Za-z0-9_]*)")
_quiet_eval = np.errstate(all="ignore")(eval)


class Scope:
    """`let` values are worked out on first use, so that looking at a size makes no data."""

    def __init__(self, case: Case, variant: Variant, sizes: Mapping[str, int], seed: int) -> None:
        self.case = case
        self.sizes = sizes
        self.variant = variant
        self.seed = seed
        self._values: dict[str, Any] = {**variant, **sizes}
        self._globals = global_names(case.reference)
        self._steady: dict[tuple[object, str], Any] = {}
        self._entropy: int | None = None

    def at(self, sizes: Mapping[str, int], seed: int | None = None) -> "Scope":
        """The same variant at other sizes."""
        scope = Scope(self.case, self.variant, sizes, self.seed if seed is None else seed)
        scope._steady = self._steady
        return scope

    def read(self, reader: Callable[..., T], expression: Expression, *arguments: Any) -> T:
        """`reader(scope, expression, *arguments)`, only once where no size can change it."""
        key = reader, expression.python
        if key in self._steady:
            return self._steady[key]  # type: ignore[no-any-return]
        value = reader(self, expression, *arguments)
        if all(name in self.variant or name in DTYPES for name in expression.names):
            self._steady[key] = value
        return value

    def value(self, name: str) -> Any:
        """A variant's, a size's or a `let`'s."""
        if name not in self._values:
            self._values[name] = self.evaluate(self.case.let[name])
        return self._values[name]

    def evaluate(
        self,
        expression: Expression,
        buffers: BufferLookup | None = None,
        rng: np.random.Generator | None = None,
        quiet: bool = True,
    ) -> Any:
        """Unless `quiet`, the caller's `np.errstate` holds."""
        names = self.bind(expression, buffers, rng)
        try:
            # Most are only names, and quieting NumPy takes longer than they do.
            value = (_quiet_eval if quiet and not expression.only_names else eval)(expression.code, names)
            return without_tensor(value) if buffers else value
        except (Exception, SystemExit) as error:
            raise self.raised(expression.span, error) from None

    def bind(
        self, expression: Expression, buffers: BufferLookup | None, rng: np.random.Generator | None = None
    ) -> dict[str, Any]:
        names: dict[str, Any] = {}
        for name in expression.names:
            if name in self._values:
                names[name] = self._values[name]
            elif name in self.case.let:
                names[name] = self.value(name)
            elif buffers and (name in self.case.buffers or name == "buffers"):
                names[name] = buffers(name)
            elif name == "rng":
                names[name] = rng or np.random.Generator(self.random_bits(expression.span.key))
            elif DOLLAR in name:
                names[name] = self._evaluate_placeholder(name, expression)
            elif buffers and name not in self._globals:
                names[name] = buffers(name)
            else:
                names[name] = self._globals[name]
        return names

    def holds(self, condition: Expression | None, buffers: BufferLookup | None = None) -> bool:
        if condition is None:
            return True
        value = self.evaluate(condition, buffers)
        if not isinstance(value, Real | np.bool_):
            raise self.error(condition.span, f"expected a condition, got {value!r:.60}")
        return bool(value)

    def integer(self, value: Any, span: Span, exact_type: bool = False) -> int:
        """`1e6` is an integer, unless `exact_type`: `n / 256` would be one at some sizes only."""
        if type(value) is int or isinstance(value, int | np.integer):
            return int(value)
        if isinstance(value, float | np.floating) and not exact_type and float(value).is_integer():
            return int(value)
        hint = "Use cdiv(a, b) to round up, or a // b to round down." if isinstance(value, float) else ""
        raise self.error(span, f"expected an integer, got {value!r:.60}", hint)

    def substitute(self, name: Name) -> str:
        return PLACEHOLDER.sub(lambda match: c_literal(self.value(match[1])), name.text)

    def random_bits(self, label: str) -> np.random.BitGenerator:
        return np.random.PCG64(self.entropy(label))

    def entropy(self, label: str) -> int:
        """128 bits that depend on the seed, the sizes and `label` alone."""
        if self._entropy is None:
            self._entropy = _digest(repr((self.seed, sorted(self.sizes.items()))))
        return self._entropy ^ _digest_of_label(label)

    def error(self, span: Span, problem: str, hint: str = "") -> CaseError:
        at = ", ".join(f"{name}={value}" for name, value in self.sizes.items())
        return span.error(f"{problem} (at {at})" if at else problem, hint)

    def raised(self, span: Span, error: BaseException) -> CaseError:
        return self.error(span, *describe_exception(error, self.case.reference))

    def _evaluate_placeholder(self, name: str, expression: Expression) -> Any:
        replaced = PLACEHOLDER.sub(lambda match: str(self.value(match[1])), name)
        try:
            known = ChainMap(self._values, self._globals)
            return known[replaced] if replaced in known else eval(replaced, dict(known))
        except Exception as error:
            problem = f"{name.replace(DOLLAR, '$')} is {replaced!r}, which cannot be evaluated: {error}"
            raise self.error(expression.span_of(name), problem) from None


def _digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=16).digest())


_digest_of_label = cache(_digest)


def c_literal(value: Any) -> str:
    if isinstance(value, type):  # As in `T: float` or `T: $DTYPE`.
        return C_NAMES.get(value.__name__, value.__name__)
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)
