"""The values that each size may take in one variant."""

from collections.abc import Iterable
from typing import Any

from cuda_harness.search import Dimension
from cuda_harness.spec import Scope
from cuda_harness.spec.case import SizeSpec
from cuda_harness.spec.expression import Expression


def dimension_of(size: SizeSpec, scope: Scope) -> Dimension:
    if size.values is not None:
        values = tuple(sorted(set(_integers(size.values, scope))))
        if not values:
            raise size.place.error("the list of sizes is empty")
        return Dimension(size.name, values)
    assert size.min is not None and size.max is not None
    low, high = _integer(size.min, scope), _integer(size.max, scope)
    step = _integer(size.multiple_of, scope) if size.multiple_of else 1
    if step < 1:
        raise size.place.error(f"multiple_of is {step}, but must be at least 1")
    if not (span := range(low + -low % step, high + 1, step)):
        wanted = f"no multiple of {step}" if step > 1 else "no value"
        raise size.place.error(f"{wanted} lies between min {low} and max {high}")
    return Dimension(size.name, span, _integers(size.boundaries, scope) if size.boundaries else ())


def _integer(expression: Expression, scope: Scope) -> int:
    return _size(scope.evaluate(expression), expression, scope)


def _integers(expression: Expression, scope: Scope) -> tuple[int, ...]:
    values = scope.evaluate(expression)
    return tuple(
        _size(value, expression, scope) for value in (values if isinstance(values, Iterable) else [values])
    )


def _size(value: Any, expression: Expression, scope: Scope) -> int:
    size = scope.integer(value, expression.place)
    if abs(size) >= 2**62:
        raise expression.place.error(f"{size} is too large for a size")
    return size
