"""Every name in a spec must mean one thing, and be defined before it is used."""

import keyword
from collections.abc import Iterable, Iterator, Mapping

from cuda_harness.spec import hints
from cuda_harness.spec.builtins import DTYPES, HELPERS, global_names
from cuda_harness.spec.calls import CALL_WORDS, SCRIPT_WORDS
from cuda_harness.spec.case import Case, Name, Role
from cuda_harness.spec.document import Node, entries
from cuda_harness.spec.expression import DOLLAR, Expression
from cuda_harness.spec.scope import PLACEHOLDER
from cuda_harness.spec.span import did_you_mean

_SECTIONS = ("variants", "sizes", "let", *Role)
RESERVED = {"rng", "buffers", "np", *DTYPES}
_C_TYPES = {
    "double": "float64",
    "half": "float16",
    "char": "int8",
    "short": "int16",
    "long": "int64",
    "unsigned": "uint32",
    "uint": "uint32",
    "size_t": "uint64",
    "float4": "float32, with a last axis of 4",
}
BLANK = "TODO"
"""What `cuda-harness new` leaves for the author to fill in."""


def declared_names(spec: Mapping[str, Node]) -> dict[str, str]:
    """The section of each name that the case defines."""
    sections: dict[str, str] = {}
    for section in _SECTIONS:
        for key, _ in entries(spec.get(section)):
            name = key.value
            if not name.isidentifier() or keyword.iskeyword(name) or name in RESERVED:
                raise key.span.error(
                    f"{name!r} cannot be a name", "It must be a free Python name. Choose another."
                )
            if name in sections:
                raise key.span.error(
                    f"{name!r} is already defined in {sections[name]}", "Rename one of them."
                )
            sections[name] = section
    return sections


def check_names(case: Case, sections: Mapping[str, str]) -> None:
    for user, visible in _uses(case):
        if user is not None:
            _check(user, set(visible), case, sections)


def _uses(case: Case) -> Iterator[tuple[Expression | Name | None, Iterable[str]]]:
    """Each expression, with the case's own names that it can see."""
    visible = list(case.variants[0])
    for size in case.sizes:
        for bound in (size.values, size.min, size.max, size.multiple_of, size.boundaries):
            yield bound, visible
    visible += case.size_names
    for name, expression in case.let.items():
        yield expression, visible
        visible.append(name)
    values = list(visible)
    conditions = [case.require, *(known.when for known in case.known_failures)]
    tolerances = [bound for entry in case.expect for bound in (entry.rtol, entry.atol)]
    names = [*(launch.kernel for launch in case.launches), *(name for name, _ in case.symbols)]
    names += (call.function for call in case.calls)
    for user in (*conditions, *case.defines.values(), *tolerances, *names):
        yield user, values
    for buffer in case.buffers.values():
        yield buffer.dtype, values
        yield buffer.shape, values
        yield buffer.fill, visible
        visible.append(buffer.name)
    for launch in case.launches:
        for part in (launch.grid, launch.block, launch.shared, launch.when, launch.args):
            yield part, visible
    words = SCRIPT_WORDS if case.source.is_a_script else CALL_WORDS
    yield from ((call.args, [*visible, *words]) for call in case.calls)
    yield from ((value, visible) for _, value in case.symbols)
    yield from ((side, visible) for entry in case.expect for side in (entry.key, entry.value))
    yield case.launch_loop, [*visible, "buffers"]


def _check(user: Expression | Name, visible: set[str], case: Case, sections: Mapping[str, str]) -> None:
    used = user.names if isinstance(user, Expression) else ()
    templates = [name for name in used if DOLLAR in name] if isinstance(user, Expression) else [user.text]
    placeholders = [name for template in templates for name in PLACEHOLDER.findall(template)]
    everywhere = {"rng", *global_names(case.reference)}
    missing = [name for name in placeholders if name not in visible or name in case.buffers]
    missing += [
        name for name in used if DOLLAR not in name and name not in visible and name not in everywhere
    ]
    if not missing:
        return
    name = missing[0]
    span = user.span_of(name) if isinstance(user, Expression) else user.span
    defined = ", ".join(f"{found} ({section})" for found, section in sections.items()) or "no names"
    if name == BLANK:
        hint = f"Replace {BLANK} with a NumPy expression, such as `2 * x + y`. This case defines {defined}."
        raise span.error("this is not filled in yet", hint)
    if name in sections:
        hint = "The order is variants, sizes, let, then buffers; each sees only what comes before it."
        raise span.error(f"{name!r} ({sections[name]}) cannot be used here", hint)
    if name in _C_TYPES and any(user is buffer.dtype for buffer in case.buffers.values()):
        raise span.error(f"{name!r} is C's name", f"Write {_C_TYPES[name]}.")
    own = [found for found in global_names(case.reference) if found not in global_names(None)]
    suggestion = did_you_mean(name, [*visible, *own, *HELPERS])
    hint = hints.for_unknown_name(name) or f"{suggestion}This case defines {defined}."
    if user in case.defines.values() and user.text == name:
        hint += f""" If it is C++ text, quote it twice: "'{name}'"."""
    raise span.error(f"unknown name {name!r}", hint)
