"""A translation in which each inexact `float` or `double` result is off by a seeded last bit."""

import re

from cuda_harness.backends.cpu.abi import Mode
from cuda_harness.backends.cpu.translate import forms
from cuda_harness.backends.cpu.translate.forms import Form
from cuda_harness.backends.cpu.translate.scope import Scope
from cuda_harness.ptx.ir import Function

_INEXACT_IN_THE_MATHS_LIBRARY = re.compile(
    r"(?:__nv_|__)?(?:fast_)?(?:a?(?:sin|cos|tan)(?:h|pi)?|atan2|exp(?:2|10|m1)?|log(?:2|10|1p)?|pow|r?sqrt|r?cbrt"
    r"|r?hypot|erfc?(?:x|inv)?|normcdf(?:inv)?|[lt]gamma|fma|fdivide|[fd](?:add|sub|mul|maf?|div|rcp|r?sqrt)_rn)f?"
)


def applies_in(scope: Scope) -> bool:
    """Not inside the maths library, whose functions count on their every bit."""
    return scope.layout.mode is Mode.SHAKEN and not scope.facts.is_of_the_maths_library


def bounds_of(form: Form) -> tuple[Form, Form] | None:
    """The same operation rounded down and up, if it rounds to nearest in `float` or `double`."""
    if form.result not in ("f32", "f64") or form.rounding != "ROUND_RN" or "approx" in form.flags:
        return None
    opcode, *flags = (word for word in form.name.split(".") if word != "rn")
    down, up = (forms.find(".".join((opcode, mode, *flags))) for mode in ("rm", "rp"))
    return (down, up) if down and up else None


def is_approximate(form: Form) -> bool:
    return form.result in ("f32", "f64") and not {"approx", "full"}.isdisjoint(form.flags)


def shaken(scope: Scope, bits: int, value: str, is_inexact: str | None = None) -> str:
    """Without `is_inexact`, it is an approximation, which may be further off."""
    salt = f"STEP({scope.layout.function_numbers[scope.function.name]}, {scope.new_number()})"
    if is_inexact is None:
        return f"shake_approximation({value}, {bits}, {salt})"
    return f"shake({value}, {bits}, {is_inexact}, {salt})"


def shaken_result(scope: Scope, callee: Function, call: str) -> str:
    if not (applies_in(scope) and scope.all_facts.of(callee).is_of_the_maths_library):
        return call
    is_inexact = _INEXACT_IN_THE_MATHS_LIBRARY.fullmatch(callee.name)
    return shaken(scope, 8 * callee.results[0].nbytes, call) if is_inexact else call
