"""Build PyCUDA and install it in this environment. It needs g++ and Python's headers, but no driver."""

import os
import re
import subprocess
import sys
import tarfile
import tempfile
from argparse import ArgumentParser, Namespace
from ctypes.util import find_library
from importlib.util import find_spec
from pathlib import Path

from cuda_harness.build.toolchain import run_tool, toolchain
from cuda_harness.errors import Unavailable

_REQUIREMENT = "pycuda>=2025.1"


def add_arguments(parser: ArgumentParser) -> None:
    pass


def run(arguments: Namespace) -> int:
    if find_spec("pycuda"):
        print("PyCUDA is installed already.")
        return 0
    print("Building PyCUDA, which takes a minute or two.", flush=True)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        _pip("download", "--no-deps", "--no-binary", "pycuda", "--dest", folder, _REQUIREMENT)
        with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)  # From Python 3.11.4 on.
            archive.extractall(folder)
        source = next(folder.glob("*/setup.py")).parent
        settings = (f"{key} = {value!r}\n" for key, value in _settings(folder).items())
        (source / "siteconf.py").write_text("".join(settings), "utf-8")
        _pip("install", source)
    return 0


def _settings(folder: Path) -> dict[str, object]:
    """It is linked against an empty library with the driver's name, so it works with a driver too."""
    run_tool("g++", "-shared", "-xc", os.devnull, "-Wl,-soname,libcuda.so.1", "-o", folder / "libcuda.so")
    root = _toolkit_root()
    curand = _curand(root)
    return {
        "CUDA_ROOT": str(root),
        "CUDA_INC_DIR": [str(root / "include"), str(curand.parents[1] / "include")],
        "CUDADRV_LIB_DIR": [str(folder)],
        "CURAND_LIB_DIR": [str(curand.parent)],
        "CURAND_LIBNAME": [f":{curand.name}"],
        # Optimising doubles the time of the build, and pays only where launches are quick.
        "CXXFLAGS": ["-O2" if find_library("cuda") else "-O0", "-g0", "-w"],
        "LDFLAGS": ["-Wl,--no-as-needed", str(folder / "libcuda.so"), f"-Wl,-rpath,{curand.parent}"],
    }


def _curand(root: Path) -> Path:
    """The library, without which `pycuda.curandom` cannot be imported."""
    if (root / "include/curand.h").exists() and (own := sorted(root.glob("lib*/libcurand.so.*"))):
        return own[0]
    _pip("install", "nvidia-curand-cu12" if toolchain().major == 12 else "nvidia-curand")
    return next(each for entry in sys.path for each in Path(entry).glob("nvidia/*/lib/libcurand.so.*"))


def _toolkit_root() -> Path:
    """As nvcc itself sees it. PyCUDA would take the folder above the nvcc on PATH, even if that is a link."""
    steps = run_tool(toolchain().nvcc, "--dryrun", "-E", "-x", "cu", os.devnull).stdout
    top = re.search(r"^#\$ TOP=(.*)", steps, re.MULTILINE)
    return Path(top[1] if top else "/usr").resolve()


def _pip(command: str, *arguments: str | Path) -> None:
    if subprocess.run([sys.executable, "-m", "pip", command, "--quiet", *arguments]).returncode:
        raise Unavailable(f"pip could not {command} PyCUDA, as it says above")
