"""Writing a function's new body."""

from cuda_harness.ptx.ir import Function, Register, Statement, Verbatim
from cuda_harness.ptx.printer import render_operand

Argument = tuple[str, object]
"""A type, and an operand or its text."""


class Writer:
    def __init__(self, function: Function) -> None:
        self.function = function
        self.body: list[Statement] = []

    def register(self, type_: str) -> str:
        name = f"%harness{len(self.function.registers)}"
        self.function.registers[name] = type_
        return name

    def emit(self, text: str, guard: Register | None = None) -> None:
        self.body.append(Verbatim(f"@{render_operand(guard)} {text};" if guard else f"{text};"))

    def compute(self, type_: str, instruction: str, *sources: object) -> str:
        """Emits `instruction result, sources...` and returns the result's register."""
        result = self.register(type_)
        self.emit(f"{instruction} {', '.join(map(str, (result, *sources)))}")
        return result

    def call(
        self, name: str, *arguments: Argument, returns: bool = True, guard: Register | None = None
    ) -> str:
        """Of a function in `checks.cu`. All that return anything return an address."""
        result, skip = self.register("b64"), f"$harness_skip{len(self.function.registers)}"
        if guard:
            self.emit(f"bra {skip}", Register(guard.name, not guard.negated))
        self.body.append(Verbatim("{"))
        names = [f"harness_argument{number}" for number in range(len(arguments))]
        for argument, (type_, value) in zip(names, arguments, strict=True):
            self.emit(f".param .{type_} {argument}")
            self.emit(f"st.param.{type_} [{argument}], {value}")
        if returns:
            self.emit(".param .b64 harness_result")
        self.emit(f"call {'(harness_result), ' * returns}{name}, ({', '.join(names)})")
        if returns:
            self.emit(f"ld.param.b64 {result}, [harness_result]")
        self.body.append(Verbatim("}" + f"\n{skip}:" * bool(guard)))
        return result

    def resized(self, register: Register, bits: int) -> str:
        own = 64 if self.function.registers.get(register.name, "").endswith("64") else 32
        return (
            register.name if own == bits else self.compute(f"b{bits}", f"cvt.u{bits}.u{own}", register.name)
        )
