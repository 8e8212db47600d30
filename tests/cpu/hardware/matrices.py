"""Probes of the tensor cores, on small whole numbers: how they round their sums is not published."""

import re
from collections.abc import Iterator
from itertools import product

import ml_dtypes
import numpy as np

from cuda_harness.backends.cpu.translate.forms import bits_of
from cuda_harness.backends.cpu.translate.matrix import MMA_SHAPES, WMMA_SHAPES
from tests.cpu.hardware.operands import noise
from tests.cpu.hardware.probe import Probe, Suite

_DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "tf32": np.float32,
    "f32": np.float32,
    "f64": np.float64,
    "s8": np.int8,
    "u8": np.uint8,
    "s32": np.int32,
}
_SUMS = {
    "f16": ("f16", "f32"),
    "bf16": ("f32",),
    "tf32": ("f32",),
    "f64": ("f64",),
    "s8": ("s32",),
    "u8": ("s32",),
}
_STRIDE = 48
_PARAMETERS = "const char* a, const char* b, const char* c, char* out"


def _matrix(type_: str, label: str) -> np.ndarray:
    random = noise((type_, label), 32 * _STRIDE)
    if type_ == "s32":  # Near enough to the ends for some sums to saturate.
        return np.where(random % 2, 2**31 - 1 - random % 50_000, 2**31 + random % 50_000).astype(np.int32)
    return (random.astype(np.int64) % (256 if "8" in type_ else 15) - 7).astype(_DTYPES[type_])


def _sides(shape: str) -> dict[str, int]:
    m, n, k = map(int, re.findall(r"\d+", shape))
    return {"a": m * k, "b": n * k, "c": m * n, "d": m * n}


class _Registers:
    """The declarations and the brace lists of d, a, b and c."""

    def __init__(self, shape: str, factor: str, total: str, is_wmma: bool) -> None:
        self.bits = 64 if factor == "f64" else 32
        types = {"a": factor, "b": factor, "c": total, "d": total}
        self.counts = {
            role: size // 32 * bits_of(types[role]) // self.bits for role, size in _sides(shape).items()
        }
        if is_wmma and factor == "f16":
            self.counts |= {"a": 8, "b": 8}
        self.declarations = "".join(
            f".reg .b{self.bits} {role}<{count}>;" for role, count in self.counts.items()
        )

    def __getitem__(self, role: str) -> str:
        return "{" + ", ".join(f"{role}{at}" for at in range(self.counts[role])) + "}"

    def each(self, role: str, template: str) -> str:
        size = self.bits // 8
        return "".join(
            template.format(f"b{self.bits}", f"{role}{at}", at * size) for at in range(self.counts[role])
        )


def _probe(name: str, ptx: str, factor: str, total: str, per_lane: int = 0) -> Probe:
    pointers = ", ".join(f'"l"({name} + {per_lane} * threadIdx.x)' for name in ("a", "b", "c", "out"))
    inputs = [_matrix(factor, "a"), _matrix(factor, "b"), _matrix(total, "c")]
    body = f'asm volatile("{{{ptx}}}" :: {pointers} : "memory");'
    return Probe([name], inputs, _PARAMETERS, body, width=32 * _STRIDE, threads=32, block=32)


def _variants(shapes: dict[str, tuple[str, ...]]) -> Iterator[tuple[str, str, str, str]]:
    for factor in shapes:
        flags = ("", ".satfinite") if _SUMS[factor] == ("s32",) else ("",)
        for total, shape, flag in product(_SUMS[factor], shapes[factor], flags):
            yield shape, factor, total, flag


def _wmma(shape: str, factor: str, total: str, flag: str, orders: tuple[str, str]) -> Probe:
    registers, (first, second) = _Registers(shape, factor, total, is_wmma=True), orders
    types = f"{total}.{total}" if factor == "f16" else f"{total}.{factor}.{factor}.{total}"
    name = f"wmma.mma.sync.aligned.{first}.{second}.{shape}.{types}{flag}"
    ptx = (
        f"{registers.declarations}"
        f"wmma.load.a.sync.aligned.{first}.{shape}.{factor} {registers['a']}, [%0], {_STRIDE};"
        f"wmma.load.b.sync.aligned.{second}.{shape}.{factor} {registers['b']}, [%1], {_STRIDE};"
        f"wmma.load.c.sync.aligned.{first}.{shape}.{total} {registers['c']}, [%2];"
        f"{name} {', '.join(registers[role] for role in 'dabc')};"
        f"wmma.store.d.sync.aligned.{second}.{shape}.{total} [%3], {registers['d']}, {_STRIDE};"
    )
    return _probe(name, ptx, factor, total)


def _fragment(role: str, shape: str, factor: str, total: str) -> Probe:
    """Officially unspecified, but kernels do count on where each element is."""
    registers = _Registers(shape, factor, total, is_wmma=True)
    name = f"wmma.load.{role}.sync.aligned.row.{shape}.{total if role == 'c' else factor}"
    ptx = (
        f"{registers.declarations} {name} {registers[role]}, [%{'abc'.index(role)}], {_STRIDE};"
        ".reg .b32 lane; .reg .b64 own; mov.u32 lane, %%laneid; mad.wide.u32 own, lane, 32, %3;"
    )
    return _probe(name, ptx + registers.each(role, "st.{0} [own+{2}], {1};"), factor, total)


def _mma(shape: str, factor: str, total: str, flag: str) -> Probe:
    registers = _Registers(shape, factor, total, is_wmma=False)
    name = f"mma.sync.aligned.{shape}.row.col{flag}.{total}.{factor}.{factor}.{total}"
    loads = (registers.each(role, f"ld.{{0}} {{1}}, [%{at}+{{2}}];") for at, role in enumerate("abc"))
    multiply = f"{name} {', '.join(registers[role] for role in 'dabc')};"
    ptx = registers.declarations + "".join(loads) + multiply + registers.each("d", "st.{0} [%3+{2}], {1};")
    return _probe(name, ptx, factor, total, per_lane=16)


def _ldmatrix(count: int, transposed: str) -> Probe:
    """The rows come by cp.async, each cut short to the lane's number of bytes."""
    name = f"ldmatrix.sync.aligned.m8n8.x{count}{transposed}.shared.b16"
    numbers = ", ".join(f"%{at}" for at in range(count))
    results = ", ".join(f'"=r"(own[{at}])' for at in range(count))
    body = f"""
        __shared__ uint4 rows[32];
        unsigned lane = threadIdx.x, first = __cvta_generic_to_shared(rows), *own = (unsigned*)out + 4 * lane;
        asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2; cp.async.wait_all;"
                     :: "r"(first + 16 * lane), "l"(a + 16 * lane), "r"(min(2 * lane, 16)) : "memory");
        __syncwarp();
        asm volatile("{name} {{{numbers}}}, [%{count}];"
                     : {results} : "r"(first + 16 * (lane * 7 % 32)));"""
    return Probe(
        [name], [noise("rows", 64)], "const char* a, char* out", body, width=64, threads=32, block=32
    )


def matrices() -> Suite:
    orders = list(product(("row", "col"), repeat=2))
    fragments = {
        probe.names[0]: probe
        for shape, factor, total, _ in _variants(WMMA_SHAPES)
        for probe in (_fragment(role, shape, factor, total) for role in "abc")
    }
    return Suite(
        [
            *(_wmma(*variant, order) for variant in _variants(WMMA_SHAPES) for order in orders),
            *fragments.values(),
            *(_mma(*variant) for variant in _variants(MMA_SHAPES)),
            *(_ldmatrix(count, transposed) for count in (1, 2, 4) for transposed in ("", ".trans")),
        ]
    )
