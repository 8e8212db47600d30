import os
import signal
import subprocess
import sys

import pytest

from cuda_harness.build import Program, compile_ptx

COMPILE = """
import os, pathlib, signal, sys
from cuda_harness.build import Program, compile_ptx
if "die" in sys.argv:  # With the compile done, the lock held and the entry all but published.
    pathlib.Path.rename = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
print(compile_ptx(Program(pathlib.Path(sys.argv[1]), ("k",)), "80", debug=True).folder)
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/type.h").write_text("using T = float;")
    (tmp_path / "k.cu").write_text('# include "my headers/type.h"\n__global__ void k(T* x) {}')
    return tmp_path / "k.cu"


def build(source, *options):
    compiled = compile_ptx(Program(source, ("k",), options=options), "80", debug=True)
    return str(compiled.kernels["k"].parameters[0].type), str(compiled.folder)


def start(source, *words):
    return subprocess.Popen(
        [sys.executable, "-c", COMPILE, source, *words], stdout=subprocess.PIPE, text=True
    )


def test_an_edited_header_is_noticed_even_with_its_old_size_and_time(source):
    header = source.parent / "my headers/type.h"
    first, status = build(source), header.stat()
    assert build(source) == first
    header.write_text("using T = short;")
    os.utime(header, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert (first[0], build(source)[0]) == ("float*", "short*")
    header.write_text("using T = float;")
    assert build(source) == first


def test_parallel_runs_share_one_compile(source):
    runs = [start(source) for _ in range(3)]
    assert {run.communicate()[0].strip() for run in runs} == {build(source)[1]}


def test_a_killed_compile_leaves_nothing_in_the_way(source):
    killed = start(source, "die")
    killed.communicate()
    assert killed.returncode == -signal.SIGKILL
    assert build(source)[0] == "float*"


FLOAT, SHORT = "using T = float;", "using T = short;"
IF_PRESENT = f"#if {{}}\n{SHORT}\n#else\n{FLOAT}\n#endif"
# The kernel's preamble, the options, the files at first, and the one that then changes the build.
CHANGES = {
    "options file": (
        "using T = TYPE;",
        "--options-file {0}/flags",
        {"flags": "-DTYPE=float"},
        {"flags": "-DTYPE=short"},
    ),
    "options file in another": (
        "using T = TYPE;",
        "-optf={0}/a",
        {"a": "-optf {0}/b", "b": "-DTYPE=float"},
        {"b": "-DTYPE=short"},
    ),
    "host compiler's options file": (
        "using T = TYPE;",
        "-Xcompiler @{0}/a",
        {"a": "-DTYPE=float"},
        {"a": "-DTYPE=short"},
    ),
    "earlier -I": (
        "#include <u/t.h>",
        "-I{0}/a -I{0}/b",
        {"a/u/x": "", "b/u/t.h": FLOAT},
        {"a/u/t.h": SHORT},
    ),
    "-I that was missing": ("#include <t.h>", "-I{0}/a -I{0}/b", {"b/t.h": FLOAT}, {"a/t.h": SHORT}),
    "beside the includer": (
        '#include "a/h"',
        "-I{0}/b",
        {"a/h": '#include "t"', "b/t": FLOAT},
        {"a/t": SHORT},
    ),
    "over the toolkit's": (
        "#include <cuda_fp16.h>\n#ifndef T\n#define T float\n#endif",
        "",
        {},
        {"cuda_fp16.h": "#define T short"},
    ),
    "__has_include": (IF_PRESENT.format("__has_include(<u/t.h>)"), "-I{0}/a", {}, {"a/u/t.h": ""}),
    "__has_include of a macro": (
        '#define H "t.h"\n' + IF_PRESENT.format("__has_include(H)"),
        "",
        {},
        {"t.h": ""},
    ),
    "__has_include by another name": (
        "#define HAS __has_include\n" + IF_PRESENT.format('HAS("t.h")'),
        "",
        {},
        {"t.h": ""},
    ),
    "__has_include over two lines": (IF_PRESENT.format('__has_include \\\n("t.h")'), "", {}, {"t.h": ""}),
    "a link among system headers, shadowed": (
        "#include <t.h>",
        "-I{0}/a -isystem {0}/system",
        {"r": FLOAT, "system/t.h": "-> ../r"},
        {"a/t.h": SHORT},
    ),
    "a link among system headers, moved": (
        "#include <t.h>",
        "-isystem {0}/system",
        {"f": FLOAT, "s": SHORT, "system/t.h": "-> ../f"},
        {"system/t.h": "-> ../s"},
    ),
    "the twin of a #pragma once": (
        '#include "a"\n#include "b"',
        "",
        {"a": "#pragma once\n#define T float", "b": "-> a"},
        {"b": "#undef T\n#define T short"},
    ),
    "a backslash in its path": ('#include "a\\b.h"', "", {"a\\b.h": FLOAT}, {"a\\b.h": SHORT}),
}


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.long
def test_whatever_decides_a_build_is_noticed(source, change):
    preamble, options, before, after = CHANGES[change]
    folder = source.parent
    source.write_text(f"{preamble}\n__global__ void k(T* x) {{}}")

    def build_with(files):
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).unlink(missing_ok=True)
            if text.startswith("-> "):
                (folder / name).symlink_to(text[3:])
            else:
                (folder / name).write_text(text.format(folder))
        return build(source, *options.format(folder).split())

    first = build_with(before)
    assert build_with({"unrelated.h": ""}) == first
    assert (first[0], build_with(after)[0]) == ("float*", "short*")


RUN_ON_THE_CPU = """
import pathlib, sys
from cuda_harness.backends.emulation import CpuBuilds
from cuda_harness.build import Program
CpuBuilds(Program(pathlib.Path(sys.argv[1]), ("k",))).main
"""


@pytest.mark.long
def test_damaged_entries_are_built_again(source):
    def run():
        subprocess.run([sys.executable, "-c", RUN_ON_THE_CPU, source], check=True)

    def cached(pattern):
        return list((source.parent / "cache").rglob(pattern))

    run()
    for library in cached("*.so"):
        os.truncate(library, 5000)
    run()
    assert [library.stat().st_size > 5000 for library in cached("*.so")] == [True, True]
    for file in (*cached("program.so"), *cached("*.ptx")):
        file.unlink()
    run()
    assert len(cached("program.so")) == 1
