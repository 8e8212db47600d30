import json
from pathlib import Path

import pytest

from tests.spec.saxpy import SPEC, edited, write_case


def test_every_case_is_checked_whatever_the_others_do(cli):
    write_case(Path("a"), edited("outputs:", "ouputs:"))
    write_case(Path("b"), edited("2.5 * x + y", "x[1:]"))
    write_case(Path("c"), edited("2.5 * x + y", "x"))  # Wrong, but only a run could tell.
    write_case(Path(".hidden"))
    result = cli("check")
    assert result.status == 1
    assert [line for line in result.out.splitlines() if line.startswith(("ok", "ERROR"))] == [
        "ERROR  a/case.yaml",
        "ERROR  b/case.yaml::b[BLOCK-32]",
        "ERROR  b/case.yaml::b[BLOCK-256]: as above",
        "ok     c/case.yaml::c[BLOCK-32] at n=3",
        "ok     c/case.yaml::c[BLOCK-256] at n=3",
    ]


def test_the_sizes_meet_a_tight_require(cli):
    write_case(Path("a"), SPEC + "require: n % 997 == 500\n")
    assert cli("check", "a/case.yaml::a[BLOCK-32]").out.startswith(
        "ok     a/case.yaml::a[BLOCK-32] at n=500\n1 ok"
    )


def test_the_projects_nvcc_options_apply_from_any_folder(cli, monkeypatch):
    Path("my include").mkdir()
    Path("my include/element.h").write_text("using Element = ELEMENT;")
    write_case(Path("a"), SPEC.encode())
    Path("a/k.cu").write_text(
        "#include <element.h>\n__global__ void saxpy(int, float, Element*, Element*, Element*) {}"
    )
    assert "element.h: No such file" in cli("check").out
    options = ["-I", "my include", "-DELEMENT=float"]
    Path("pyproject.toml").write_text(f"[tool.pytest.ini_options]\ncuda_nvcc_options = {json.dumps(options)}")
    monkeypatch.chdir("a")
    assert cli("check").status == 0


@pytest.mark.parametrize(
    ("path", "message"), [(".", "there is no case.yaml"), ("nowhere", "no file or folder")]
)
def test_checking_nothing_is_not_a_success(cli, path, message):
    result = cli("check", path)
    assert result.status == 2
    assert message in result.err


def test_the_schema_is_printed(cli):
    assert json.loads(cli("check", "--print-schema").out)["oneOf"] == [
        {"required": ["launch"]},
        {"required": ["call"]},
    ]
