"""When two machines' answers count as the same."""

import hashlib
from typing import NamedTuple

import ml_dtypes
import numpy as np

from cuda_harness.backends.cpu.translate.forms import bits_of, expand, find

_FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


class Bound(NamedTuple):
    """Either will do. Nothing is promised for a first operand beyond `domain`."""

    ulps: int = 0
    absolute: float = 0
    domain: float = np.inf


# The PTX manual's error bounds. A relative one is given in units in the last place.
_BOUNDS = {
    "div.{full,approx}{,.ftz}.f32": [Bound(2)],
    "{rcp,sqrt}.approx{,.ftz}.f32": [Bound(1)],
    "{rsqrt,ex2}.approx{,.ftz}.f32": [Bound(2)],
    "rsqrt.approx.f64": [Bound(2)],
    "{rcp,rsqrt}.approx.ftz.f64": [Bound(1 << 32)],  # They work on the upper word.
    "{sin,cos}.approx{,.ftz}.f32": [Bound(0, 2**-20.5, 2 * np.pi), Bound(0, 2**-14.7, 100 * np.pi)],
    "lg2.approx{,.ftz}.f32": [Bound(2, 2**-22)],
    "tanh.approx.f32": [Bound(1 << 12)],
    "{ex2.approx{.f16,.ftz.bf16},tanh.approx{.f16,.bf16}}{,x2}": [Bound(1)],
}
BOUNDS = {name: bounds for pattern, bounds in _BOUNDS.items() for name in expand(pattern)}


def fingerprint(name, answers):
    return int.from_bytes(hashlib.shake_128(_canonical(name, answers)).digest(8), "little")


def disagreements(name, ours, theirs, operands):
    """The rows in which they differ by more than the instruction may."""
    if name not in BOUNDS:
        return np.flatnonzero(_canonical(name, ours) != _canonical(name, theirs))
    type_ = name.rpartition(".")[2]
    half = type_.removesuffix("x2")
    shifts = range(0, bits_of(type_), bits_of(half))
    outside = [_outside(name, half, ours >> at, theirs >> at, operands[0] >> at) for at in shifts]
    return np.flatnonzero(np.any(outside, axis=0))


def _outside(name, type_, ours, theirs, first):
    mask = (1 << bits_of(type_)) - 1
    ulps = np.maximum(ours & mask, theirs & mask) - np.minimum(ours & mask, theirs & mask)
    with np.errstate(all="ignore"):
        a, b, x = (_numbers(type_, bits).astype(np.float64) for bits in (ours, theirs, first))
        outside = [
            (ulps > bound.ulps) & ~(abs(a - b) < bound.absolute) & (abs(x) <= bound.domain)
            for bound in BOUNDS[name]
        ]
    return np.where(np.isnan(a) | np.isnan(b), np.isnan(a) != np.isnan(b), np.any(outside, axis=0))


def _numbers(type_, bits):
    return bits.astype(f"u{bits_of(type_) // 8}").view(_FLOATS[type_])


def _canonical(name, answers):
    """These carry a NaN's payload along, by rules that the manual leaves open."""
    if ("f64" not in name and name != "cvt.f32.bf16") or "mma" in name:
        return answers
    result = form.result if (form := find(name)) else "f64"
    if result not in _FLOATS:
        return answers
    with np.errstate(invalid="ignore"):
        return np.where(np.isnan(_numbers(result, answers)), np.uint64(2**64 - 1), answers)
