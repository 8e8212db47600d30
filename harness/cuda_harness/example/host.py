"""Where an example's launches come from: a list in the spec, a launch loop, or the user's host code."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from cuda_harness.backends.device import Device
from cuda_harness.backends.protocol import Backend, Builds
from cuda_harness.build import Program
from cuda_harness.example.data import Data
from cuda_harness.example.views import BufferView
from cuda_harness.findings import Finding
from cuda_harness.spec.span import Span


class Host(ABC):
    """Serves one kind of data, as often as the checks need."""

    program: Program
    """A run may replace it with one that has more kernels. It is then run again."""

    def __init__(self, data: Data) -> None:
        self.data = data
        self.scope = data.scope
        self.buffer_names = list(data.scope.case.buffers)

    @abstractmethod
    def run(self, device: Device) -> None: ...

    @abstractmethod
    def span_of(self, name: str) -> Span:
        """Where the spec has one of the program's names."""

    def build(self, backend: Backend) -> Builds:
        return backend.build(self.program)

    def refusals(self, builds: Builds) -> Sequence[Finding]:
        """Those that are known before any data is made, as the sizes that break a limit are often huge."""
        return ()

    def view(self, name: str) -> BufferView:
        return BufferView.of(self.data.initial(name), self.buffer_names.index(name))
