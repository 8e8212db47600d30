"""A script's device code, which comes one module after another while the script runs."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property, reduce
from operator import or_
from pathlib import Path
from typing import NamedTuple

from msgspec import structs

from cuda_harness.backends.buffer import Buffer
from cuda_harness.backends.coverage import Lines
from cuda_harness.backends.cpu import CpuMachine
from cuda_harness.backends.decisions import Decisions
from cuda_harness.backends.limits import Limits
from cuda_harness.backends.protocol import Backend, Builds, Conditions, Footprint, Launch, Machine, Order
from cuda_harness.build import Program
from cuda_harness.findings import Finding, Verdict

_NOTHING = Program(Path(__file__), text="")
Choice = Callable[[Builds], Machine | None]


class ScriptBuilds:
    """Those of every module that one script has loaded so far."""

    def __init__(self, backend: Backend, arch: str | None) -> None:
        self._backend, self._arch = backend, arch
        self._empty = backend.build(structs.replace(_NOTHING, arch=arch))
        self._of_modules: dict[Program, Builds] = {}
        self._machines: dict[Machine, Modules] = {}
        self.compiled, self.model = self._empty.compiled, self._empty.model
        self.warnings: Sequence[str] = ()
        self.kernel_limits: dict[str, Limits] = {}
        self.most_at_once = 0
        """The most modules that one execution has used."""

    def of(self, module: Program) -> Builds:
        if module not in self._of_modules:
            builds = self._of_modules[module] = self._backend.build(structs.replace(module, arch=self._arch))
            self.warnings = [*self.warnings, *builds.warnings]
        return self._of_modules[module]

    def has(self, module: Program) -> bool:
        return module in self._of_modules

    @property
    def vary(self) -> bool:
        """Whether the text of a module changes from one execution to the next, as with a size in it."""
        return len(self._of_modules) > self.most_at_once

    @cached_property
    def main(self) -> Machine:
        return Modules(self, self._empty.main, lambda builds: builds.main)

    @cached_property
    def dry(self) -> Machine:
        return Modules(self, self._empty.dry, lambda builds: builds.dry)

    def limits(self, kernel: str) -> Limits:
        return self.kernel_limits[kernel]

    def bounds_checker(self, screening: bool) -> Machine | None:
        return self._checker(lambda builds: builds.bounds_checker(screening))

    def race_checker(self) -> Machine | None:
        return self._checker(lambda builds: builds.race_checker())

    def _checker(self, choose: Choice) -> Machine | None:
        if (first := choose(self._empty)) is None:
            return None
        if first not in self._machines:
            self._machines[first] = Modules(self, first, choose)
        return self._machines[first]


class Names(NamedTuple):
    """From a module's own to those that it goes by among the other modules."""

    kernels: dict[str, str]
    symbols: dict[str, str]


class Modules(Machine):
    """Each module has a machine of its own, and they take turns on one memory. `first` has no code."""

    def __init__(self, builds: ScriptBuilds, first: Machine, choose: Choice) -> None:
        self.builds, self._first, self._choose = builds, first, choose
        self.checks, self.checks_host_pointers = first.checks, first.checks_host_pointers
        self.is_dry = first.is_dry
        self._decisions: Decisions | None = None
        first.make_room()

    def begin(self, buffers: Sequence[Buffer], poison: int, conditions: Conditions) -> None:
        self._current = self._first
        self._first.begin(buffers, poison, conditions)
        self.poison, self.addresses, self.steps = poison, self._first.addresses, 0
        self.compiled = replace(self._first.compiled, kernels={}, symbols={})
        self._homes: dict[str, tuple[Machine, str]] = {}
        self._in_lock_step: dict[str, str] = {}
        self._uses = Counter[str]()
        self._loaded: set[Program] = set()

    def load(self, module: Program, in_lock_step: str | None) -> Names:
        """Its variables start afresh. `in_lock_step` is an array in which it is known to race, to no harm."""
        builds = self.builds.of(module)
        self._loaded.add(module)
        self.builds.most_at_once = max(self.builds.most_at_once, len(self._loaded))
        machine = self._choose(builds)
        assert machine is not None
        self._switch_to(machine, is_new=True)
        its = machine.compiled
        kernels, symbols = self._named(its.kernels, machine), self._named(its.symbols, machine)
        self.compiled = replace(
            self.compiled,
            kernels=self.compiled.kernels | {kernels[name]: each for name, each in its.kernels.items()},
            symbols=self.compiled.symbols | {symbols[name]: each for name, each in its.symbols.items()},
            mutable_variables=(*self.compiled.mutable_variables, *its.mutable_variables),
        )
        self.builds.kernel_limits |= {unique: builds.limits(name) for name, unique in kernels.items()}
        self._in_lock_step |= dict.fromkeys(kernels.values(), in_lock_step) if in_lock_step else {}
        return Names(kernels, symbols)

    def launch(self, launch: Launch, footprints: list[Footprint] | None = None) -> list[Finding]:
        its = self._at_home(launch)
        try:
            with self._noting(launch.kernel):
                return self._that_count(self._current.launch(its, footprints), launch)
        finally:
            self.steps = self._current.steps

    def repeat(self, launch: Launch, poison: int, steps_per_block: int) -> list[Finding]:
        its = self._at_home(launch)
        assert isinstance(self._current, CpuMachine)
        return self._that_count(self._current.repeat(its, poison, steps_per_block), launch)

    def variable(self, name: str) -> tuple[Buffer, int]:
        machine, own_name = self._homes[name]
        self._switch_to(machine)
        return machine.variable(own_name)

    def allocate(self, buffer: Buffer) -> int:
        return self._current.allocate(buffer)

    def free(self, buffer: Buffer) -> None:
        self._current.free(buffer)

    def other_orders(self) -> tuple[Order, ...]:
        return self._current.other_orders()

    def lines(self) -> Lines | None:
        machines = {machine for machine, _ in self._homes.values()}
        found = [lines for machine in machines if (lines := machine.lines())]
        return reduce(or_, found) if found else None

    @contextmanager
    def studied(self, decisions: Decisions) -> Iterator[None]:
        self._decisions = decisions
        try:
            yield
        finally:
            self._decisions = None

    def fetch(self, buffer: Buffer, span: slice) -> None:
        self._current.fetch(buffer, span)

    def send(self, buffer: Buffer, span: slice) -> None:
        self._current.send(buffer, span)

    def download(self) -> None:
        self._current.download()

    def _named(self, names: Iterable[str], machine: Machine) -> dict[str, str]:
        self._uses.update(iter(names))
        unique = {name: name + f" #{self._uses[name]}" * (self._uses[name] > 1) for name in names}
        self._homes |= {each: (machine, name) for name, each in unique.items()}
        return unique

    @contextmanager
    def _noting(self, kernel: str) -> Iterator[None]:
        """Each module numbers its places from 0. Of a kernel's launches, the first stands for all."""
        if self._decisions is None:
            yield
            return
        its: Decisions = {}
        with self._current.studied(its):
            yield
        for place, decision in its.items():
            self._decisions.setdefault(list(self._homes).index(kernel) << 32 | place, decision)

    def _that_count(self, findings: list[Finding], launch: Launch) -> list[Finding]:
        harmless = Verdict.RACE, self._in_lock_step.get(launch.kernel, "")
        return [each for each in findings if (each.verdict, each.buffer) != harmless]

    def _at_home(self, launch: Launch) -> Launch:
        machine, name = self._homes[launch.kernel]
        self._switch_to(machine)
        return structs.replace(launch, kernel=name)

    def _switch_to(self, machine: Machine, is_new: bool = False) -> None:
        if is_new or machine is not self._current:
            machine.take_over(self._current, is_new)
            self._current = machine
