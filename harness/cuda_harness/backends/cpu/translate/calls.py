"""Calls. A PTX function is a C function, which also receives its caller's source line and call path."""

from collections.abc import Iterable

from cuda_harness.backends.cpu.abi import function_address
from cuda_harness.backends.cpu.translate.facts import Call
from cuda_harness.backends.cpu.translate.layout import Layout
from cuda_harness.backends.cpu.translate.modifiers import Modifiers
from cuda_harness.backends.cpu.translate.scope import Refusal, Scope
from cuda_harness.backends.cpu.translate.shaking import shaken_result
from cuda_harness.ptx.ir import Function, Instruction, Operand, Symbol, Variable

_EXTERNAL = {
    "vprintf": "ptx_printf({0}, {1}, {site})",
    "__assertfail": "ptx_assert_failed({0}, {site})",
}


def c_name(layout: Layout, function: Function) -> str:
    return f"function_{layout.function_numbers[function.name]}"


def declaration(variable: Variable, name: str) -> str:
    """A scalar parameter is an integer, and any other an array of bytes."""
    return f"u{8 * variable.nbytes} {name}" if variable.count is None else f"u8 {name}[{variable.nbytes}]"


def returned(function: Function) -> Variable | None:
    """The result, if it is a scalar. A caller passes room for any other."""
    return next((result for result in function.results if result.count is None), None)


def signature(scope: Scope) -> str:
    function, result = scope.function, returned(scope.function)
    name = c_name(scope.layout, function)
    if function.is_kernel:
        return f"static void {name}(void)"
    passed = [variable for variable in (*function.results, *function.parameters) if variable is not result]
    parameters = ["u32 site", "Path path", *(declaration(item, scope.name(item.name)) for item in passed)]
    return f"static {f'u{8 * result.nbytes}' if result else 'void'} {name}({', '.join(parameters)})"


def call(scope: Scope, instruction: Instruction) -> str:
    with Modifiers(instruction) as modifiers:
        modifiers.ignore({"uni"})
    parts, site = Call.of(instruction), scope.site(instruction)
    if isinstance(parts.target, Symbol):
        if scope.facts.discards_atomic(parts):
            site += " | RESULT_UNUSED"
        return _direct(scope, scope.layout.functions[parts.target.name], parts, site)
    cases = (
        f"case {function_address(scope.layout.function_numbers[callee.name]):#x}ull: "
        f"{_direct(scope, callee, parts, site)} break; "
        for callee in scope.all_facts.address_taken
        if callee.body is not None and not callee.is_kernel and _fits(scope, callee, parts)
    )
    return switch(scope.read(parts.target, "u64"), cases, site)


def switch(selector: str, cases: Iterable[str], site: str) -> str:
    return f"switch ({selector}) {{ {''.join(cases)}default: ptx_bad_jump({site}); }}"


def _direct(scope: Scope, callee: Function, parts: Call, site: str) -> str:
    if not _fits(scope, callee, parts):
        raise Refusal
    results = [scope.name(_variable(scope, result).name) for result in parts.results]
    arguments = [scope.name(_variable(scope, argument).name) for argument in parts.arguments]
    assignment = f"{results.pop()} = " if returned(callee) else ""
    if callee.body is not None:
        passed = ", ".join((site, scope.new_path(), *results, *arguments))
        return f"{assignment}{shaken_result(scope, callee, f'{c_name(scope.layout, callee)}({passed})')};"
    if callee.name not in _EXTERNAL:
        raise Refusal(f"a call of {callee.name}")
    return f"{assignment}{_EXTERNAL[callee.name].format(*arguments, site=site)};"


def _fits(scope: Scope, callee: Function, parts: Call) -> bool:
    def shapes(variables: list[Variable]) -> list[tuple[bool, int]]:
        return [(variable.count is None, variable.nbytes) for variable in variables]

    return all(
        shapes(declared) == shapes([_variable(scope, operand) for operand in given])
        for declared, given in ((callee.results, parts.results), (callee.parameters, parts.arguments))
    )


def _variable(scope: Scope, operand: Operand) -> Variable:
    if not isinstance(operand, Symbol) or operand.name not in scope.variables:
        raise Refusal
    return scope.variables[operand.name]
