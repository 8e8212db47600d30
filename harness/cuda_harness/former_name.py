"""Keeps `python -m harness.cli` and `pytest_plugins = ["harness.plugin"]` working.

`harness` is this package's former name, and many projects have a module of their own by that name. So nothing
is installed under it: it is answered here, and only once every other way of finding it has failed.
`cuda_harness.pth` has each interpreter import this module, which must therefore import next to nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec


class _LastResort:
    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        if name != "harness":
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        if any(finder.find_spec(name, None) for finder in later if hasattr(finder, "find_spec")):
            return None
        from importlib.machinery import ModuleSpec

        spec = ModuleSpec(name, loader=None)
        spec.submodule_search_locations = list(sys.modules["cuda_harness"].__path__)
        return spec


sys.meta_path.append(_LastResort())
