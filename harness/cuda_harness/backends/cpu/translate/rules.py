"""Every instruction that computes registers from registers, as a C expression.

A key is a set of names, in a shell's brace notation. `{a}` to `{d}` are the operands as numbers.
Unless a signature follows, the result and the operands all have the name's last type, `T`. In a signature,
`D` is the name's first type and `W` is twice as wide as `T`. Flushing (`.ftz`), clamping (`.sat`, `.relu`)
and rounding to the result's type are applied around the expression, and packed types go half by half.
"""

Rules = dict[str, str | tuple[str, str]]

INT = "{s,u}{16,32,64}"
SIGNED = "s{16,32,64}"
WORD = "{s,u}{32,64}"
BITS = "b{16,32,64}"
F32 = "{,.ftz}.f32"
F16 = "{,.ftz}.f16{,x2}"
BF16 = ".bf16{,x2}"
DIRECTED = "{.rz,.rm,.rp}"
ROUNDED = "{.rn,.rz,.rm,.rp}"
WHOLE = "{.rni,.rzi,.rmi,.rpi}"

INTEGER: Rules = {
    f"add.{{{INT},s16x2,u16x2}}": "{a} + {b}",
    f"sub.{INT}": "{a} - {b}",
    "add.sat.s32": "saturate_s32((s64){a} + {b})",
    "sub.sat.s32": "saturate_s32((s64){a} - {b})",
    f"mul.lo.{INT}": "{a} * {b}",
    f"mul.hi.{INT}": "({W}){a} * {b} >> {bits}",
    "mul.wide.{s,u}{16,32}": ("({W}){a} * {b}", "W T T"),
    f"mad.lo.{INT}": "{a} * {b} + {c}",
    f"mad.hi.{INT}": "(({W}){a} * {b} >> {bits}) + {c}",
    "mad.hi.sat.s32": "saturate_s32(((s64){a} * {b} >> 32) + {c})",
    "mad.wide.{s,u}{16,32}": ("({W}){a} * {b} + {c}", "W T T W"),
    "mul24.lo.{s,u}32": "low24({a}, {signed}) * low24({b}, {signed})",
    "mul24.hi.{s,u}32": "low24({a}, {signed}) * low24({b}, {signed}) >> 16",
    "mad24.lo.{s,u}32": "low24({a}, {signed}) * low24({b}, {signed}) + {c}",
    "mad24.hi.{s,u}32": "(low24({a}, {signed}) * low24({b}, {signed}) >> 16) + {c}",
    "vabsdiff2.u32.u32.u32": ("differences({a}, {b}, 16, 0)", "T T T T"),
    "vabsdiff4.u32.u32.u32": ("differences({a}, {b}, 8, 0)", "T T T T"),
    "vabsdiff2.u32.u32.u32.add": "differences({a}, {b}, 16, 1) + {c}",
    "vabsdiff4.u32.u32.u32.add": "differences({a}, {b}, 8, 1) + {c}",
    f"sad.{INT}": "({a} < {b} ? {b} - {a} : {a} - {b}) + {c}",
    # Dividing by zero, or the lowest number by -1, would kill the process.
    "div.u{16,32,64}": "{b} ? {a} / {b} : -1",
    f"div.{SIGNED}": "!{b} ? -1 : {b} == -1 ? -{a} : {a} / {b}",
    "rem.u{16,32,64}": "{b} ? {a} % {b} : -1",
    f"rem.{SIGNED}": "!{b} ? -1 : {b} == -1 ? 0 : {a} % {b}",
    f"abs.{SIGNED}": "{a} < 0 ? -{a} : {a}",
    f"neg.{SIGNED}": "-{a}",
    f"min{{.{INT},.u16x2,.s16x2,.relu.s32,.relu.s16x2}}": "{a} < {b} ? {a} : {b}",
    f"max{{.{INT},.u16x2,.s16x2,.relu.s32,.relu.s16x2}}": "{a} > {b} ? {a} : {b}",
    "dp4a.{s,u}32.{s,u}32": ("dot_product({a}, {first_signed}, {b}, {signed}, 4) + {c}", "u32 D T u32"),
    "dp2a.lo.{s,u}32.{s,u}32": ("dot_product({a}, {first_signed}, {b}, {signed}, 2) + {c}", "u32 D T u32"),
    "dp2a.hi.{s,u}32.{s,u}32": (
        "dot_product({a}, {first_signed}, {b} >> 16, {signed}, 2) + {c}",
        "u32 D T u32",
    ),
}

_CARRY = "ptx_thread->carry"
CARRYING: Rules = {
    f"add.cc.{WORD}": "with_carry_out((u128)({U}){a} + ({U}){b}, {bits})",
    f"addc.{WORD}": "{a} + {b} + " + _CARRY,
    f"addc.cc.{WORD}": "with_carry_out((u128)({U}){a} + ({U}){b} + " + _CARRY + ", {bits})",
    # As in the hardware, a subtraction adds the complement, so the flag is set when it does not borrow.
    f"sub.cc.{WORD}": "with_carry_out((u128)({U}){a} + ({U})~{b} + 1, {bits})",
    f"subc.{WORD}": "{a} + ~{b} + " + _CARRY,
    f"subc.cc.{WORD}": "with_carry_out((u128)({U}){a} + ({U})~{b} + " + _CARRY + ", {bits})",
    f"mad.lo.cc.{WORD}": "with_carry_out((u128)({U})({a} * {b}) + ({U}){c}, {bits})",
    f"mad.hi.cc.{WORD}": "with_carry_out((u128)({U})(({W}){a} * {b} >> {bits}) + ({U}){c}, {bits})",
    f"madc.lo.{WORD}": "{a} * {b} + {c} + " + _CARRY,
    f"madc.hi.{WORD}": "(({W}){a} * {b} >> {bits}) + {c} + " + _CARRY,
    f"madc.lo.cc.{WORD}": "with_carry_out((u128)({U})({a} * {b}) + ({U}){c} + " + _CARRY + ", {bits})",
    f"madc.hi.cc.{WORD}": "with_carry_out((u128)({U})(({W}){a} * {b} >> {bits}) + ({U}){c} + "
    + _CARRY
    + ", {bits})",
}

BITWISE: Rules = {
    f"and.{{{BITS},pred}}": "{a} & {b}",
    f"or.{{{BITS},pred}}": "{a} | {b}",
    f"xor.{{{BITS},pred}}": "{a} ^ {b}",
    f"not.{BITS}": "~{a}",
    f"{{cnot.{BITS},not.pred}}": "!{a}",
    "lop3.b32": "lookup_logic({a}, {b}, {c}, {d})",
    # Shifting by the width or more is well defined in PTX, but not in C.
    f"shl.{BITS}": ("{b} < {bits} ? {a} << {b} : 0", "T T u32"),
    "shr.{b,u}{16,32,64}": ("{b} < {bits} ? {a} >> {b} : 0", "T T u32"),
    f"shr.{SIGNED}": ("{a} >> ({b} < {bits} ? {b} : {bits} - 1)", "T T u32"),
    "shf.l.wrap.b32": "((u64){b} << 32 | {a}) << ({c} & 31) >> 32",
    "shf.l.clamp.b32": "((u64){b} << 32 | {a}) << ({c} < 32 ? {c} : 32) >> 32",
    "shf.r.wrap.b32": "((u64){b} << 32 | {a}) >> ({c} & 31)",
    "shf.r.clamp.b32": "((u64){b} << 32 | {a}) >> ({c} < 32 ? {c} : 32)",
    "popc.b{32,64}": ("__builtin_popcountll({a})", "u32 T"),
    "clz.b{32,64}": ("{a} ? __builtin_clzll({a}) - (64 - {bits}) : {bits}", "u32 T"),
    "brev.b{32,64}": "reverse_bits({a}, {bits})",
    f"bfind.{WORD}": ("find_top_bit({a}, {bits}, 0)", "u32 T"),
    f"bfind.shiftamt.{WORD}": ("find_top_bit({a}, {bits}, 1)", "u32 T"),
    "fns.b32": "find_nth_bit({a}, {b}, {c})",
    "bfe.{s,u}32": ("extract_field({a}, {b} & 255, {c} & 255, 32, {signed})", "T T u32 u32"),
    "bfe.{s,u}64": ("extract_field({a}, {b}, {c}, 64, {signed})", "T T u32 u32"),
    "bfi.b32": ("insert_field({a}, {b}, {c} & 255, {d} & 255, 32)", "T T T u32 u32"),
    "bfi.b64": ("insert_field({a}, {b}, {c}, {d}, 64)", "T T T u32 u32"),
    "bmsk.wrap.b32": "bit_mask({a} & 31, {b} & 31)",
    "bmsk.clamp.b32": "bit_mask({a}, {b})",
    "szext.wrap.{s,u}32": ("extend_low_bits({a}, {b} & 31, {signed})", "T T u32"),
    "szext.clamp.{s,u}32": ("extend_low_bits({a}, {b}, {signed})", "T T u32"),
    "prmt.b32": "permute_bytes({a}, {b}, {c})",
    "prmt.b32.f4e": "permute_bytes({a}, {b}, 0x6543543243213210 >> 16 * ({c} & 3))",
    "prmt.b32.b4e": "permute_bytes({a}, {b}, 0x0123701267015670 >> 16 * ({c} & 3))",
    "prmt.b32.rc8": "permute_bytes({a}, {b}, 0x3333222211110000 >> 16 * ({c} & 3))",
    "prmt.b32.ecl": "permute_bytes({a}, {b}, 0x3333322232113210 >> 16 * ({c} & 3))",
    "prmt.b32.ecr": "permute_bytes({a}, {b}, 0x3210221011100000 >> 16 * ({c} & 3))",
    "prmt.b32.rc16": "permute_bytes({a}, {b}, 0x32321010 >> 16 * ({c} & 1))",
    "selp.{{b,s,u}{16,32,64},f32,f64}": ("{c} ? {a} : {b}", "B B B pred"),
    "slct.{{b,s,u}{16,32,64},f32,f64}.s32": ("{c} >= 0 ? {a} : {b}", "B B B T"),
    "slct{,.ftz}.{{b,s,u}{16,32,64},f32,f64}.f32": ("{c} >= 0 ? {a} : {b}", "B B B T"),
}

_NEAREST = f"{{,.rn}}{{{{,.sat}}{F32},.f64,{{,.sat}}{F16},{BF16}}}"
FLOATING: Rules = {
    f"add{_NEAREST}": "{a} + {b}",
    f"sub{_NEAREST}": "{a} - {b}",
    f"mul{{,.rn}}{{{{,.sat}}.f32,.f64,{{,.sat}}{F16},{BF16}}}": "{a} * {b}",
    "{fma,mad}.rn{,.sat}.f32": "__builtin_fmaf({a}, {b}, {c})",
    "{fma,mad}.rn.f64": "__builtin_fma({a}, {b}, {c})",
    f"fma.rn{{{{,.sat,.relu}}{F16},{{,.relu}}{BF16}}}": "odd_fma({a}, {b}, {c}, {mode})",
    "div.rn.f{32,64}": "{a} / {b}",
    f"rcp.rn{{{F32},.f64}}": "1 / {a}",
    f"sqrt.rn{{{F32},.f64}}": "__builtin_sqrt({a})",
    # Whether a result is flushed depends on bits that a subnormal float has no room for.
    "mul{,.rn}{,.sat}.ftz.f32": "(double){a} * {b}",
    "{fma,mad}.rn{,.sat}.ftz.f32": "odd_fma({a}, {b}, {c}, {mode})",
    "div.rn.ftz.f32": "(double){a} / {b}",
    # A double has room to spare for one single-precision operation, so it can be rounded afterwards.
    f"add{DIRECTED}{{,.sat}}{F32}": "odd_fma({a}, 1, {b}, {mode})",
    f"sub{DIRECTED}{{,.sat}}{F32}": "odd_fma({b}, -1, {a}, {mode})",
    f"mul{DIRECTED}{{,.sat}}{F32}": "(double){a} * {b}",
    f"{{fma,mad}}{DIRECTED}{{,.sat}}{F32}": "odd_fma({a}, {b}, {c}, {mode})",
    f"div{DIRECTED}{F32}": "(double){a} / {b}",
    f"rcp{DIRECTED}{F32}": "1.0 / {a}",
    f"sqrt{DIRECTED}{F32}": "__builtin_sqrt({a})",
    f"add{DIRECTED}.f64": "rounded_add({a}, {b}, {mode})",
    f"sub{DIRECTED}.f64": "rounded_add({a}, -{b}, {mode})",
    f"mul{DIRECTED}.f64": "rounded_mul({a}, {b}, {mode})",
    f"{{fma,mad}}{DIRECTED}.f64": "rounded_fma({a}, {b}, {c}, {mode})",
    f"div{DIRECTED}.f64": "rounded_div({a}, {b}, {mode})",
    f"rcp{DIRECTED}.f64": "rounded_div(1, {a}, {mode})",
    f"sqrt{DIRECTED}.f64": "rounded_sqrt({a}, {mode})",
    f"abs{{{F32},.f64,{F16},{BF16}}}": "__builtin_fabs({a})",
    f"neg{{{F32},.f64,{F16},{BF16}}}": "-{a}",
    f"min{{{F32},.f64,{F16},{BF16}}}": "minimum({a}, {b})",
    f"max{{{F32},.f64,{F16},{BF16}}}": "maximum({a}, {b})",
    f"min.NaN{{{F32},{F16},{BF16}}}": "__builtin_isunordered({a}, {b}) ? {a} + {b} : minimum({a}, {b})",
    f"max.NaN{{{F32},{F16},{BF16}}}": "__builtin_isunordered({a}, {b}) ? {a} + {b} : maximum({a}, {b})",
    "copysign.f{32,64}": ("({a} >> ({bits} - 1) << ({bits} - 1)) | ({b} << 1 >> 1)", "B B B"),
    "testp.finite.f{32,64}": ("__builtin_isfinite({a})", "pred T"),
    "testp.infinite.f{32,64}": ("__builtin_isinf({a})", "pred T"),
    "testp.number.f{32,64}": ("{a} == {a}", "pred T"),
    "testp.notanumber.f{32,64}": ("{a} != {a}", "pred T"),
    "testp.normal.f{32,64}": ("__builtin_isnormal({a}) || {a} == 0", "pred T"),
    "testp.subnormal.f{32,64}": ("__builtin_fpclassify(0, 0, 0, 1, 0, {a})", "pred T"),
}

# These give the correctly rounded result, which is within the manual's bounds but not the hardware's bits.
APPROXIMATE: Rules = {
    f"div.full{F32}": "{a} / {b}",
    # It multiplies by a reciprocal, and that is 0 for the largest divisors.
    f"div.approx{F32}": "__builtin_fabs({b}) > 0x1p126 ? {a} * (0 / {b}) : {a} / {b}",
    f"rcp.approx{F32}": "1 / {a}",
    f"sqrt.approx{F32}": "__builtin_sqrt({a})",
    f"rsqrt.approx{{{F32},.f64}}": "1 / __builtin_sqrt({a})",
    "rcp.approx.ftz.f64": "upper_word(1 / upper_word({a}))",
    "rsqrt.approx.ftz.f64": "upper_word(1 / __builtin_sqrt(upper_word({a})))",
    f"sin.approx{F32}": "__builtin_sin({a})",
    f"cos.approx{F32}": "__builtin_cos({a})",
    f"lg2.approx{F32}": "__builtin_log2({a})",
    f"ex2.approx{{{F32},.f16{{,x2}},.ftz{BF16}}}": "__builtin_exp2({a})",
    f"tanh.approx{{.f32,.f16{{,x2}},{BF16}}}": "__builtin_tanh({a})",
}

_ANY_INT = "{s,u}{8,16,32,64}"
_CLAMP = "clamp_integer({a}, {first_bits}, {first_signed})"
_TO_INTEGER = "to_integer({a}, {mode}, {first_bits}, {first_signed}, {bits} == 64 || {first_bits} == 64)"
CONVERSIONS: Rules = {
    f"cvt.{_ANY_INT}.{_ANY_INT}": ("{a}", "D T"),
    "cvt.sat.{s,u}{8.{s,u}{16,32,64},16.{s,u}{32,64},32.{s,u}64}": (_CLAMP, "D T"),
    "cvt.sat.s{8.u8,16.u16,32.u32,64.u64}": (_CLAMP, "D T"),
    "cvt.sat.u{8.s8,16.s{8,16},32.s{8,16,32},64.s{8,16,32,64}}": (_CLAMP, "D T"),
    f"cvt{WHOLE}{{,.sat}}.{_ANY_INT}.{{f16,f32,f64}}": (_TO_INTEGER, "D T"),
    f"cvt{WHOLE}.ftz{{,.sat}}.{_ANY_INT}.f32": (_TO_INTEGER, "D T"),
    f"cvt{WHOLE}.{{s,u}}{{16,32,64}}.bf16": (_TO_INTEGER, "D T"),
    f"cvt.rn{{{{,.sat}}{F32},{{,.sat}}.f64}}.{_ANY_INT}": ("{a}", "D T"),
    f"cvt{DIRECTED}{{,.sat}}{F32}.{_ANY_INT}": ("odd_from_integer({a})", "D T"),
    f"cvt{DIRECTED}{{,.sat}}.f64.{_ANY_INT}": ("rounded_from_integer({a}, {mode})", "D T"),
    f"cvt{ROUNDED}{{{{,.sat}}.f16.{_ANY_INT},.bf16.{INT}}}": ("odd_from_integer({a})", "D T"),
    f"cvt{WHOLE}{{{{,.sat}}{{{F32}.f32,.f64.f64,.f16.f16}},.bf16.bf16}}": "integral({a}, {mode})",
    "cvt{,.ftz}{,.sat}{.f32.f16,.f64.f32}": ("{a}", "D T"),
    "cvt{.ftz,.sat,.ftz.sat}.f32.f32": "{a}",
    "cvt.f32.f32": ("bits_f32({a})", "B T"),
    "cvt{{,.sat}{.f64.f64,.f64.f16},{,.ftz}.f32.bf16,.f64.bf16}": ("{a}", "D T"),
    f"cvt{ROUNDED}{{,.ftz}}{{,.sat}}{{.f32.f64,.f16.f32}}": ("{a}", "D T"),
    f"cvt{ROUNDED}{{{{,.sat}}.f16.f64,.bf16.f32,.bf16.f64,.bf16.f16,.f16.bf16}}": ("{a}", "D T"),
    "cvt{.rn,.rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32": ("{a}", "D T"),
    "cvt{.rn,.rz}{,.relu}{,.satfinite}.{f16,bf16}x2.f32": ("{a}", "D T T"),
    "cvt{.rn,.rz}.tf32.f32": ("{a}", "D T"),
    "cvt.rna.tf32.f32": ("(bits_f32({a}) + (__builtin_isfinite({a}) ? 0x1000 : 0)) & ~0x1fff", "B T"),
    "cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f32": ("{a}", "D T T"),
    "cvt.rn.satfinite{,.relu}.{e4m3,e5m2}x2.f16x2": ("{a}", "D T"),
    "cvt.rn{,.relu}.f16x2.{e4m3,e5m2}x2": ("{a}", "D T"),
}

_FLOATS = f"{{{F32},.f64,{F16},{BF16}}}"
COMPARISONS = {
    f"eq{{.{BITS},.{INT},{_FLOATS}}}": "{a} == {b}",
    f"ne.{{{BITS},{INT}}}": "{a} != {b}",
    f"ne{_FLOATS}": "{a} < {b} || {a} > {b}",
    f"{{lt{{.{INT},{_FLOATS}}},lo.u{{16,32,64}}}}": "{a} < {b}",
    f"{{le{{.{INT},{_FLOATS}}},ls.u{{16,32,64}}}}": "{a} <= {b}",
    f"{{gt{{.{INT},{_FLOATS}}},hi.u{{16,32,64}}}}": "{a} > {b}",
    f"{{ge{{.{INT},{_FLOATS}}},hs.u{{16,32,64}}}}": "{a} >= {b}",
    f"equ{_FLOATS}": "!({a} < {b} || {a} > {b})",
    f"neu{_FLOATS}": "{a} != {b}",
    f"ltu{_FLOATS}": "!({a} >= {b})",
    f"leu{_FLOATS}": "!({a} > {b})",
    f"gtu{_FLOATS}": "!({a} <= {b})",
    f"geu{_FLOATS}": "!({a} < {b})",
    f"num{_FLOATS}": "{a} == {a} && {b} == {b}",
    f"nan{_FLOATS}": "{a} != {a} || {b} != {b}",
}
"""What follows `setp` and `set`."""

TABLES = (INTEGER, CARRYING, BITWISE, FLOATING, APPROXIMATE, CONVERSIONS)
