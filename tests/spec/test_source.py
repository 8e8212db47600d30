import pytest

from cuda_harness.errors import CaseError
from cuda_harness.spec.source import read_source, sources_in

SCRIPT = '''\
raise SystemExit("it must not be run")
PLAIN: str = """
a % b"""
CONTINUED = """\\
first"""
def build():
    module = pycuda.compiler.SourceModule(r"""x\\n""", keep=True)
TEMPLATE = "__global__ tile[%(SIDE)d] i %% 2"
filled = SourceModule(TEMPLATE % {"SIDE": 8})
INLINE = SourceModule("%(T)s x" % locals())
TWICE = "a"
TWICE += "b"
REPLACED = "a".replace("a", "b")
'''


@pytest.fixture
def read(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    return lambda name: read_source(name, tmp_path, lambda problem, hint: CaseError(f"{problem}. {hint}"))


@pytest.mark.parametrize(
    ("name", "text", "first_line"),
    [
        ("PLAIN", "\na % b", 2),
        ("CONTINUED", "first", 5),
        ("module", "x\\n", 7),
        ("TEMPLATE", "__global__ tile[SIDE] i % 2", 8),
        ("INLINE", "T x", 10),
    ],
)
def test_a_string_is_read_from_a_script(read, name, text, first_line):
    source = read(f"script.py:{name}")
    assert (source.text, source.first_line) == (text, first_line)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("script.py", "name the variable too. Write script.py:TEMPLATE."),
        ("script.py:KERNEL", "script.py assigns nothing to KERNEL. Write script.py:TEMPLATE."),
        ("script.py:TWICE", "assigns to TWICE on lines 11 and 12"),
        ("script.py:REPLACED", "REPLACED is not a plain string"),
        ("scrypt.py:PLAIN", "Did you mean 'script.py'?"),
    ],
)
def test_a_string_that_cannot_be_known_is_refused(read, name, message):
    with pytest.raises(CaseError) as raised:
        read(name)
    assert message in str(raised.value)


def test_exports_and_editors_files_are_not_sources(tmp_path):
    for name in ("ramp.cu", "ramp.repro.cu", "._ramp.cu"):
        (tmp_path / name).touch()
    assert sources_in(tmp_path) == [tmp_path / "ramp.cu"]
