"""Copies a test's functions and objects for the worker."""

import io
import marshal
from collections.abc import Iterable
from contextlib import ExitStack
from types import CodeType, ModuleType
from typing import Any

import cloudpickle


def pickled(value: object, unimportable: Iterable[ModuleType]) -> bytes:
    """What comes from an `unimportable` module is copied whole, rather than named."""
    with ExitStack() as cleanup:
        for module in unimportable:
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                cleanup.callback(cloudpickle.unregister_pickle_by_value, module)
        stream = io.BytesIO()
        _Pickler(stream).dump(value)
        return stream.getvalue()


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: object) -> Any:
        # cloudpickle would drop the file's name, by which a traceback points at the test.
        if isinstance(value, CodeType):
            return marshal.loads, (marshal.dumps(value),)
        return super().reducer_override(value)
