"""Buffers as `args` sees them: arrays whose views remember where they point."""

from typing import Any, Self

import numpy as np

from cuda_harness.example.dtypes import Array


class BufferView(np.ndarray[Any, Any]):
    index: int = -1
    """Of the buffer, in declared order."""
    whole: Array | None = None
    """None once an operation has made a copy."""
    _skipped: int = 0

    @classmethod
    def of(cls, array: Array, index: int) -> Self:
        view = array.view(cls)
        view.index, view.whole = index, array
        return view

    def __array_finalize__(self, parent: Any) -> None:
        if isinstance(parent, BufferView):
            self.index, self.whole, self._skipped = parent.index, parent.whole, parent._skipped

    def __getitem__(self, key: Any) -> Any:
        result = super().__getitem__(key)
        if isinstance(result, BufferView) and not result.size:
            # NumPy points an empty slice at the start, but `x[n:]` is an end pointer.
            for part, length, stride in zip(np.index_exp[key], self.shape, self.strides, strict=False):
                if isinstance(part, slice) and not (chosen := range(length)[part]):
                    result._skipped += chosen.start * stride
        return result

    @property
    def offset(self) -> int | None:
        """In bytes from the start of the buffer, or None for a copy."""
        if self.whole is None:
            return None
        if self.base is self.whole:
            return 0
        offset = _address(self) - _address(self.whole)
        return offset + self._skipped if _root(self) is _root(self.whole) else None


def _address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


def _root(array: Array) -> Array:
    return _root(array.base) if isinstance(array.base, np.ndarray) else array
