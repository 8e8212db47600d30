"""Probes of single instructions: every form in the translator's tables, atomics, and warp operations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from cuda_harness.backends.cpu.translate.forms import Form, all_forms, bits_of, expand
from cuda_harness.backends.cpu.translate.memory import ATOMIC_UPDATES
from tests.cpu.hardware.operands import ROWS, noise, operands
from tests.cpu.hardware.probe import Probe, Suite

_FORMS_PER_KERNEL = 100
_LOGIC_TABLES = (0x00, 0x1E, 0x96, 0xCA, 0xE8, 0xFF)


def _register(type_: str) -> str:
    return "pred" if type_ == "pred" else f"b{max(bits_of(type_), 16)}"


def _snippet(ptx: str, result: str, sources: Sequence[str]) -> str:
    """`a` to `d` hold the operands, and `r` the result. `q` is a second result, and `t` is spare."""
    lines = [f".reg .{_register(result)} r; .reg .pred q; .reg .b32 t;"]
    for at, (letter, type_) in enumerate(zip("abcd", sources, strict=False), start=1):
        register = _register(type_)
        load = (
            f"setp.ne.u64 {letter}, %{at}, 0"
            if type_ == "pred"
            else f"cvt.u{register[1:]}.u64 {letter}, %{at}"
        )
        lines.append(f".reg .{register} {letter}; {load};")
    lines += (ptx, "selp.u64 %0, 1, 0, r;" if result == "pred" else f"cvt.u64.u{bits_of(result)} %0, r;")
    if "|q" in ptx or " q," in ptx:
        lines.append("@q xor.b64 %0, %0, 0x8000000000000000;")
    return "{" + " ".join(lines) + "}"


def _probe(snippets: dict[str, str], inputs: np.ndarray, setup: str = "") -> Probe:
    """`%5` is a word of shared memory and `%6` one of global memory, both the thread's own."""
    loads = ", ".join(f"{letter} = in[{at % len(inputs) * ROWS} + i]" for at, letter in enumerate("abcd"))
    lines = ["const int i = blockIdx.x * blockDim.x + threadIdx.x;", f"u64 r, {loads};", setup]
    for at, snippet in enumerate(snippets.values()):
        extra = f', "l"(own), "l"(out + {at * ROWS} + i)' if setup else ""
        lines.append(
            f'asm volatile("{snippet}" : "=l"(r) : "l"(a), "l"(b), "l"(c), "l"(d){extra} : "memory");'
        )
        lines.append(f"out[i] = r; out += {ROWS};" if not setup else f"out[{at * ROWS} + i] = r;")
    return Probe(list(snippets), [inputs], "const u64* in, u64* out", "\n".join(lines), ROWS, ROWS)


# ---- Registers to registers ----


def _spellings(form: Form) -> Iterator[tuple[str, str]]:
    sources = ", ".join("abcd"[: len(form.sources)])
    opcode = form.name.partition(".")[0]
    if opcode == "lop3":
        yield from ((f"{form.name} {table}", f"{form.name} r, a, b, c, {table};") for table in _LOGIC_TABLES)
    elif opcode == "fns":  # A base above 31 is undefined.
        yield form.name, f"and.b32 b, b, 31; rem.s32 c, c, 9; {form.name} r, {sources};"
    elif form.complement or form.result == "predx2":
        yield form.name, f"{form.name} r|q, {sources};"
    elif "cc" in form.flags or opcode in ("addc", "subc", "madc"):
        # The flag comes from, and goes to, instructions of the same kind.
        kind = "sub" if opcode.startswith("sub") else "add"
        carry_in = f"cvt.u32.u64 t, %1; {kind}.cc.u32 t, t, 0x80000010;"
        yield form.name, f"{carry_in} {form.name} r, {sources}; {kind}c.u32 t, 0, 0; setp.ne.u32 q, t, 0;"
    else:
        yield form.name, f"{form.name} r, {sources};"


def arithmetic() -> Suite:
    groups: dict[tuple[str, ...], list[tuple[str, str]]] = defaultdict(list)
    for form in all_forms():
        result = "pred" if form.result == "predx2" else form.result
        groups[form.sources] += (
            (name, _snippet(ptx, result, form.sources)) for name, ptx in _spellings(form)
        )
    probes = [
        _probe(dict(snippets[start : start + _FORMS_PER_KERNEL]), operands(sources))
        for sources, snippets in groups.items()
        for start in range(0, len(snippets), _FORMS_PER_KERNEL)
    ]
    return Suite(probes)


# ---- Memory ----

_OWN_SHARED_WORD = "__shared__ u64 words[64]; u64* own = words + threadIdx.x;"
_PLACES = {"shared": "%5", "global": "%6"}


def _atomics(update: str) -> Probe:
    operation, type_ = update.split(".")
    whole = f"b{bits_of(type_)}"
    name = f"{operation}.noftz.{type_}" if "f16" in type_ else update
    values = "b, c" if operation == "cas" else "b"
    snippets = {}
    for space, place in _PLACES.items():
        if space == "shared" and type_.endswith("x2"):
            continue  # Assembled by ptxas 13.0, this probe adds only the low halves on an H100.
        fill, fetch = f"st.{whole} [{place}], a;", f"ld.{whole} r, [{place}];"
        uses = {
            f"atom.{name} in {space} memory": f"atom.{name} r, [{place}], {values}; {fetch}",
            f"atom.{name} result in {space} memory": f"atom.{name} r, [{place}], {values};",
        }
        if operation not in ("cas", "exch"):
            uses[f"red.{name} in {space} memory"] = f"red.{name} [{place}], b; {fetch}"
        snippets |= {label: _snippet(f"{fill} {ptx}", type_, [type_] * 3) for label, ptx in uses.items()}
    return _probe(snippets, operands([type_] * 3), _OWN_SHARED_WORD)


def _transfers() -> Probe:
    snippets = {}
    for (space, place), type_ in product(_PLACES.items(), expand("{b,s,u}{8,16,32,64}")):
        snippets[f"ld.{type_} in {space} memory"] = f"st.b64 [{place}], a; ld.{type_} r, [{place}];"
        snippets[f"st.{type_} in {space} memory"] = (
            f"st.b64 [{place}], a; st.{type_} [{place}], b; ld.b64 r, [{place}];"
        )
    halves = ".reg .b32 x, y; .reg .b16 e, f, g, h;"
    snippets["ld.v2"] = f"{halves} st.b64 [%5], a; ld.v2.b32 {{x, y}}, [%5]; mov.b64 r, {{y, x}};"
    snippets["ld.v4"] = (
        f"{halves} st.b64 [%5], a; ld.v4.s8 {{e, f, g, h}}, [%5+4]; mov.b64 r, {{h, e, g, f}};"
    )
    snippets["st.v4"] = f"{halves} mov.b64 {{e, f, g, h}}, a; st.v4.b16 [%5], {{g, e, h, f}}; ld.b64 r, [%5];"
    snippets["isspacep"] = "isspacep.shared q, %5; .reg .pred g; isspacep.global g, %5; selp.b64 r, a, b, g;"
    snippets = {name: _snippet(ptx, "b64", ["b64"] * 2) for name, ptx in snippets.items()}
    return _probe(snippets, operands(["b64"] * 2), _OWN_SHARED_WORD)


def memory() -> Suite:
    return Suite([_transfers(), *map(_atomics, ATOMIC_UPDATES)])


# ---- Warps and blocks ----


def _shuffles() -> Probe:
    """Each lane has a distance and a width of its own."""
    values, lanes, widths = (noise(("shuffle", at), ROWS) for at in range(3))
    segments = (32 - (np.uint64(1) << widths % 6)) << 8
    inputs = np.stack([values, lanes % 40, segments | np.where(widths >> 8 & 1, 31, widths >> 9 & 31)])
    names = expand("shfl.sync.{up,down,bfly,idx}.b32")
    return _probe({name: _snippet(f"{name} r|q, a, b, c, -1;", "b32", ["b32"] * 3) for name in names}, inputs)


def _collectives(groups: int) -> Probe:
    """`d` is the mask. Each warp splits into `groups` interleaved parts, which vote apart."""
    row = np.arange(ROWS, dtype=np.uint64)
    masks = np.uint64(sum(1 << lane for lane in range(0, 32, groups))) << row % groups
    # Some warps agree throughout, and the others are mixed.
    few = np.where(row // 32 % 4 < 2, row // 32 % 2, noise("votes", ROWS) % 3)
    inputs = np.stack([noise("values", ROWS), few << 32 | few, few, masks])
    uses = {
        **{
            name: ("b32", f"{name} r, a, d;")
            for name in expand("redux.sync.{{add,min,max}.{u,s}32,{and,or,xor}.b32}")
        },
        **{name: ("pred", f"{name} r, c, d;") for name in expand("vote.sync.{all,any,uni}.pred")},
        "vote.sync.ballot.b32": ("b32", "vote.sync.ballot.b32 r, !c, d;"),
        "match.any.sync.b32": ("b32", "cvt.u32.u64 t, b; match.any.sync.b32 r, t, d;"),
        "match.any.sync.b64": ("b32", "shl.b64 b, b, 32; match.any.sync.b64 r, b, d;"),
        "match.all.sync.b32": ("b32", "cvt.u32.u64 t, b; match.all.sync.b32 r|q, t, d;"),
        "match.all.sync.b64": ("b32", "match.all.sync.b64 r|q, b, d;"),
        "shfl.sync.bfly.b32": ("b32", "shfl.sync.bfly.b32 r|q, a, 4, 31, d;"),
    }
    if groups == 1:
        for name in expand("{bar,barrier}.red.{popc.u32,and.pred,or.pred}"):
            result = name.rpartition(".")[2]
            uses |= {name: (result, f"{name} r, 0, c;"), f"{name} of 64": (result, f"{name} r, 1, 64, !c;")}
        special = expand("{laneid,lanemask_{eq,lt,le,gt,ge},{tid,ntid,ctaid,nctaid}.{x,y,z}}")
        uses |= {f"mov %{name}": ("b32", f"mov.u32 r, %%{name};") for name in special}
        uses["activemask.b32"] = ("b32", "bar.warp.sync -1; activemask.b32 r;")
    sources = ["b32", "b64", "pred", "b32"]
    snippets = {
        f"{name} in {groups} groups": _snippet(ptx, result, sources) for name, (result, ptx) in uses.items()
    }
    return _probe(snippets, inputs)


def warps() -> Suite:
    return Suite([_shuffles(), _collectives(1), _collectives(2), _collectives(4)])
