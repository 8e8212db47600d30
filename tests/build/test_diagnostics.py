from pathlib import Path

import pytest

from cuda_harness.build import Program, compile_ptx
from cuda_harness.errors import CaseError


@pytest.fixture
def error_for(tmp_path):
    def error(source, header="", **program):
        (tmp_path / "k.cu").write_text(source)
        (tmp_path / "a header.h").write_text(header)
        with pytest.raises(CaseError) as raised:
            compile_ptx(Program(tmp_path / "k.cu", **program), "80", debug=True)
        return str(raised.value).replace(f"{tmp_path}/", "")

    return error


def test_an_error_leads_with_the_file_and_line_that_hold_it(error_for):
    message = error_for('#include "a header.h"\n', header="\n\nint x = nonesuch;\n")
    assert message.startswith('a header.h:3: compile error: identifier "nonesuch" is undefined\n')


def test_a_missing_header_gets_the_way_out(error_for):
    message = error_for("\n#include <helper_cuda.h>\n")
    assert message.startswith("k.cu:2: compile error: helper_cuda.h: No such file or directory\n")
    assert "options: [-I, path/from/the/spec]" in message
    assert "kernel.cu" not in message


@pytest.mark.parametrize("header", ["#include <nonesuch.h>\n", "int x = nonesuch;\n"])
def test_an_error_names_only_files_that_the_user_has(error_for, header):
    message = error_for('#include "a header.h"\n', header=header)
    assert "k.cu" in message
    assert "kernel.cu" not in message


def test_an_error_in_a_python_string_has_the_scripts_line():
    with pytest.raises(CaseError, match=r"^/script\.py:41: compile error"):
        compile_ptx(Program(Path("/script.py"), text="\nint x = nonesuch;", first_line=40), "80", debug=True)


@pytest.mark.parametrize("source", ["#define TILE 8\n", "#undef TILE\n#define TILE 8\n"])
def test_a_define_that_the_source_overrides_is_refused(error_for, source):
    assert "the source redefines TILE" in error_for(source, defines=(("TILE", "16"),))


def test_an_unknown_flag_is_named(error_for):
    assert "Unknown option '--nonesuch'" in error_for("", options=("--nonesuch",)).splitlines()[0]


@pytest.mark.parametrize("file", ["k.cu", "h.h"])
def test_a_file_in_utf_16_is_named_with_its_encoding(tmp_path, file):
    for name, text in {"k.cu": '#include "h.h"\n', "h.h": "int x;\n"}.items():
        (tmp_path / name).write_text(text, "utf-16" if name == file else "utf-8")
    with pytest.raises(CaseError, match=f"{file}: this file is UTF-16, .* Save it as UTF-8"):
        compile_ptx(Program(tmp_path / "k.cu"), "80", debug=True)
