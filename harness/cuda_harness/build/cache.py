"""A disk cache of folders. An entry appears whole or not at all, so kills and parallel runs are safe."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cuda_harness.errors import Unavailable


def digest(parts: Iterable[object]) -> str:
    return hashlib.sha256(repr(list(parts)).encode()).hexdigest()[:32]


@cache
def code_digest(*packages: str) -> str:
    """Of our own source, by folder, for the keys of what that source generates."""
    folders = [Path(__file__).parents[1] / package for package in packages]
    if missing := [folder for folder in folders if not folder.is_dir()]:
        raise FileNotFoundError(missing[0])
    files = (file for folder in folders for file in sorted(folder.rglob("*.*")))
    return digest(file.read_bytes() for file in files if file.is_file() and file.suffix != ".pyc")


def cached(key: Iterable[object], produce: Callable[[Path], object]) -> Path:
    """The folder for `key`. On a miss, `produce` fills an empty one."""
    entry = root() / digest(key)
    if not entry.exists():
        with locked(entry.name), staging() as folder:
            if not entry.exists():
                produce(folder)
                publish(folder, entry)
    return entry


def root() -> Path:
    folder = user_cache_path("pytest-cuda-harness")
    try:
        (folder / "work").mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Unavailable(f"cannot create the build cache: {error}. Set XDG_CACHE_HOME to move it.") from None
    return folder


def locked(name: str) -> FileLock:
    """So that parallel runs wait for one compile instead of repeating it."""
    return FileLock(root() / "work" / f"{name}.lock")


@contextmanager
def staging() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=root() / "work") as parent:
        folder = Path(parent, "entry")
        folder.mkdir()
        yield folder


def publish(folder: Path, entry: Path) -> None:
    for file in folder.iterdir():
        if file.is_file():
            with file.open("rb") as stream:
                os.fsync(stream.fileno())  # Or a power cut could leave an entry of empty files.
    entry.parent.mkdir(exist_ok=True)
    folder.rename(entry)
