"""What a kernel can reach."""

from collections.abc import Iterator

from cuda_harness.ptx.ir import Function, Module, Symbol, SymbolByte, Variable, leaves


def reachable(module: Module, entry: str) -> list[Function]:
    """The kernel first, then every function that it may call, directly or through a pointer."""
    return [module.functions[name] for name in _closure(module, entry) if name in module.functions]


def referenced_variables(module: Module, entry: str) -> list[Variable]:
    return [module.variables[name] for name in _closure(module, entry) if name in module.variables]


def _closure(module: Module, entry: str) -> list[str]:
    names, seen = [entry], {entry}
    for name in names:
        for mentioned in _mentions(module, name):
            if mentioned not in seen:
                seen.add(mentioned)
                names.append(mentioned)
    return names


def _mentions(module: Module, name: str) -> Iterator[str]:
    if function := module.functions.get(name):
        for instruction in function.instructions:
            for operand in instruction.operands:
                yield from (leaf.name for leaf in leaves(operand) if isinstance(leaf, Symbol))
    elif variable := module.variables.get(name):
        for item in variable.initializer:
            if isinstance(item, Symbol | SymbolByte):
                yield item.name if isinstance(item, Symbol) else item.symbol.name
