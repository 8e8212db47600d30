"""A disk cache of folders. An entry appears whole or not at all, so kills and parallel runs are safe."""

import hashlib
import os
import pickle
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from platformdirs import user_cache_path

from cuda_harness.errors import Unavailable

T = TypeVar("T")
_CHECKSUM = "checksum"
_STORED = "stored.pickle"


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
    if not is_whole(entry):
        with locked(entry.name), staging() as folder:
            if not is_whole(entry):
                produce(folder)
                shutil.rmtree(entry, ignore_errors=True)
                publish(folder, entry)
    return entry


def is_whole(entry: Path) -> bool:
    """A power cut, a cleaner of old files or an interrupted copy can damage a published entry."""
    try:
        return (entry / _CHECKSUM).read_bytes() == _checksum(entry)
    except OSError:
        return False


def store(folder: Path, value: object) -> None:
    """Pickled, since JSON cannot hold a path that is not UTF-8."""
    (folder / _STORED).write_bytes(pickle.dumps(value))


def load(entry: Path, type_: type[T]) -> T:
    value = pickle.loads((entry / _STORED).read_bytes())
    assert isinstance(value, type_)
    return value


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
    (folder / _CHECKSUM).write_bytes(_checksum(folder))
    entry.parent.mkdir(exist_ok=True)
    folder.rename(entry)


def _checksum(folder: Path) -> bytes:
    checksum = hashlib.sha256()
    for file in sorted(folder.iterdir()):
        if file.name != _CHECKSUM:
            checksum.update(os.fsencode(file.name) + file.read_bytes())
    return checksum.digest()
