"""Instructions that touch only registers."""

from collections.abc import Sequence

from cuda_harness.backends.cpu.translate import forms, shaking
from cuda_harness.backends.cpu.translate.forms import Form, bits_of
from cuda_harness.backends.cpu.translate.scope import Refusal, Scope
from cuda_harness.ptx.ir import TYPE_BYTES, Group, Instruction, Operand

_NARROW_FLOATS = ("f16", "bf16", "e4m3", "e5m2")
_LEAST_NORMAL = {"f16": "0x1p-14", "f32": "0x1p-126"}


def compute(scope: Scope, instruction: Instruction) -> str:
    form = forms.find(instruction.name)
    if form is None or len(instruction.operands) != 1 + len(form.sources):
        raise Refusal
    target, *operands = instruction.operands
    bits = [scope.read(operand, type_) for operand, type_ in zip(operands, form.sources, strict=True)]
    if form.result.endswith("x2"):
        values = [_half(form, bits, index) for index in (0, 1)]
    else:
        templates = filter(None, (form.template, form.complement))
        values = [_evaluate(form, template, bits, form.sources, form.result) for template in templates]
    if isinstance(target, Group) and target.opener == "|" and form.result.startswith("pred"):
        writes = " ".join(map(scope.write, target.items, "pq"))
        return f"{{ pred p = {values[0]}, q = {values[1]}; {writes} }}"
    if form.result.endswith("x2"):
        return scope.write(target, pack(values, bits_of(form.result) // 2))
    return scope.write(
        target, _shaken(scope, form, bits, values[0]) if shaking.applies_in(scope) else values[0]
    )


def _shaken(scope: Scope, form: Form, bits: list[str], value: str) -> str:
    if bounds := shaking.bounds_of(form):
        down, up = (_evaluate(each, each.template, bits, each.sources, each.result) for each in bounds)
        return shaking.shaken(scope, bits_of(form.result), value, f"{down} != {up}")
    return shaking.shaken(scope, bits_of(form.result), value) if shaking.is_approximate(form) else value


def find_nth_bit(scope: Scope, instruction: Instruction) -> str:
    """The one arithmetic instruction with operands for which it is undefined."""
    code, base = compute(scope, instruction), scope.read(instruction.operands[2], "u32")
    report = f'ptx_broken_rule("gave fns a base of {{}}, above 31", {base}, {scope.site(instruction)});'
    return f"if ((u32){base} > 31) {report} {code}"


def move(scope: Scope, instruction: Instruction) -> str:
    """`mov` also packs and unpacks vectors."""
    match instruction.modifiers, instruction.operands:
        case [type_], [Group("{", targets), source] if type_ in TYPE_BYTES:
            width = bits_of(type_) // len(targets)
            return unpack(scope, targets, scope.read(source, type_), f"b{width}")
        case [type_], [target, Group("{", sources)] if type_ in TYPE_BYTES:
            width = bits_of(type_) // len(sources)
            return scope.write(target, pack([scope.read(source, f"b{width}") for source in sources], width))
        case [type_], [target, source] if type_ in TYPE_BYTES or type_ == "pred":
            return scope.write(target, scope.read(source, type_))
    raise Refusal


def pack(parts: Sequence[str], width: int) -> str:
    if len(parts) == 1:
        return parts[0]
    whole = f"u{width * len(parts)}"
    return " | ".join(f"({whole})(u{width})({part}) << {width * at}" for at, part in enumerate(parts))


def unpack(scope: Scope, targets: Sequence[Operand], whole: str, type_: str) -> str:
    """A signed part fills a wider register with its sign."""
    width = bits_of(type_)
    cast = f"({'s' if type_[0] == 's' else 'u'}{width})"
    if len(targets) == 1:
        return scope.write(targets[0], cast + whole)
    writes = (scope.write(target, f"{cast}(whole >> {width * at})") for at, target in enumerate(targets))
    return f"{{ u{width * len(targets)} whole = {whole}; {' '.join(writes)} }}"


def number(bits: str, type_: str, flush: bool = False) -> str:
    """The value that a register's bits stand for."""
    if flush:
        bits = f"flush_{type_}({bits})"
    if type_ in _NARROW_FLOATS:
        return f"(double)from_{type_}({bits})"
    if type_ in ("f32", "f64"):
        return f"from_{type_}({bits})"
    return bits if type_ == "pred" else f"({type_.replace('b', 'u')}){bits}"


def encode(value: str, type_: str, rounding: str = "ROUND_RN", keep_finite: bool = False) -> str:
    """The bits that stand for a value."""
    if type_ == "f64" or (type_ == "f32" and rounding == "ROUND_RN"):
        return f"to_{type_}({value})"
    if type_ in (*_NARROW_FLOATS, "f32", "tf32"):
        narrowed = f"narrow({value}, FORMAT_{type_.upper()}, {rounding}, {int(keep_finite)})"
        return f"{narrowed} << 13" if type_ == "tf32" else narrowed
    return f"({type_.replace('b', 'u')})({value})"


def _half(form: Form, bits: list[str], index: int) -> str:
    if form.sources[0].endswith("x2"):
        bits = [
            f"(u{bits_of(type_) // 2})({whole} >> {bits_of(type_) // 2 * index})"
            if type_ != "pred"
            else whole
            for whole, type_ in zip(bits, form.sources, strict=True)
        ]
    else:
        bits = [bits[1 - index]]  # A conversion packs its first operand on top.
    types = [type_.removesuffix("x2") for type_ in form.sources[: len(bits)]]
    return _evaluate(form, form.template, bits, types, form.result.removesuffix("x2"))


def _evaluate(form: Form, template: str, bits: list[str], types: Sequence[str], result: str) -> str:
    operands = (
        number(operand, type_, _flushes(form, type_)) for operand, type_ in zip(bits, types, strict=True)
    )
    value = template.format(**dict(zip("abcd", operands, strict=False)))
    flags = form.flags
    if _flushes(form, result) and result in _LEAST_NORMAL:
        value = f"flush_tiny({value}, {_LEAST_NORMAL[result]}, FORMAT_{result.upper()}, {form.rounding})"
    if "sat" in flags and result[0] == "f":
        value = (
            f"saturate(({'float' if result == 'f32' and form.rounding == 'ROUND_RN' else 'double'})({value}))"
        )
    if "relu" in flags:
        value = f"relu({value})"
    encoded = encode(value, result, form.rounding, "satfinite" in flags)
    is_unflushed = _flushes(form, result) and result not in _LEAST_NORMAL
    return f"flush_{result}({encoded})" if is_unflushed else encoded


def _flushes(form: Form, type_: str) -> bool:
    """A conversion's `.ftz` concerns only its single-precision side, and one to a half ignores it."""
    if form.name.startswith("cvt") and form.result == "f16":
        return False
    affected = ("f32",) if form.name.startswith("cvt") else ("f16", "bf16", "f32", "f64")
    return type_ in affected and "ftz" in form.flags
