"""Each entry of bad_specs.txt is a title, one edit to a sound spec, and the exact message for it."""

import re
from pathlib import Path

import pytest

from cuda_harness.cli.validation import validate
from cuda_harness.errors import CaseError
from cuda_harness.spec import load_case
from cuda_harness.spec.reader import MOST_BYTES
from tests.spec.saxpy import SPEC, edited, write_case

ENTRY = re.compile(r"^== (.*)\n- (.*)\n\+ ?(.*)\n((?:(?!== ).*\n)*)", re.M)
ENTRIES = ENTRY.findall(Path(__file__).with_name("bad_specs.txt").read_text("utf-8"))


@pytest.fixture
def error_for(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def error(spec):
        with pytest.raises(CaseError) as raised:
            case = load_case(write_case(tmp_path, spec))
            validate(case, case.variants[0], seed=0)
        return str(raised.value)

    return error


def unescaped(text):
    return text.replace("\\n", "\n").replace("\\t", "\t")


@pytest.mark.parametrize(("old", "new", "message"), [e[1:] for e in ENTRIES], ids=[e[0] for e in ENTRIES])
def test_a_bad_spec_gets_its_message(error_for, old, new, message):
    assert error_for(edited(unescaped(old), unescaped(new))) == message.strip()


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (
            "def right(x):\n    return x[99]\n",
            "case.yaml:17:6: expect.z: IndexError: index 99 is out of bounds for axis 0 with size 3"
            " (at n=3)\n\n"
            "   17 |   z: right(x)\n      |      ^^^^^^^^\n\nreference.py:2: in right\n    return x[99]",
        ),
        (
            "\nimport nonesuch\n",
            "reference.py raised ModuleNotFoundError: No module named 'nonesuch'\n\n"
            "reference.py:2: in <module>\n    import nonesuch",
        ),
        ("def right(x)\n", "reference.py:1: SyntaxError: expected ':'"),
    ],
)
def test_an_exception_in_the_reference_shows_only_its_own_lines(error_for, reference, message):
    Path("reference.py").write_text(reference)
    assert error_for(edited("2.5 * x + y", "right(x)")) == message


@pytest.mark.parametrize(
    ("old", "new", "way_out"),
    [
        ("block: BLOCK", "block: dim3(32, 1)", "`32, 8` for dim3(32, 8)"),
        ("block: BLOCK", "block: BLOCK\n  shared: 32 * sizeof(float)", "`float32().itemsize`"),
        ("cdiv(n, BLOCK)", "math.ceil(n / BLOCK)", "Use cdiv(a, b) to round up"),
        ("cdiv(n, BLOCK)", "ceil(n / BLOCK)", "Use cdiv(a, b) to round up"),
        ("cdiv(n, BLOCK)", "cdiv(n, blockDim.x)", "Only the kernel sees that"),
        ("2.5 * x + y", "numpy.add(x, y)", "NumPy is `np` here"),
        ("n, 2.5, x, y, z", "&x, y, z", "Write x for &x"),
        ("n, 2.5, x, y, z", "&x[3], y, z", "Write x for &x"),
        ("n, 2.5, x, y, z", "[n, 2.5, &x, y, z]", "Write x for &x"),
        ("n, 2.5, x, y, z", "n, 2.5, &x, y, z", "Write x for &x"),
        ("{min: 1, max: 1000000}", "1-40", "Write a range as {min: 1, max: 40}"),
        ("{min: 1, max: 1000000}", "[1 - 2**20]", "Write a range as {min: 1, max: 2**20}"),
        ("{min: 1, max: 1000000}", "1 to 40", "Write a range as"),
    ],
)
def test_a_habit_from_elsewhere_gets_the_way_out(error_for, old, new, way_out):
    assert way_out in error_for(edited(old, new)).splitlines()[-1]


def test_a_size_may_still_be_a_difference(tmp_path):
    case = load_case(write_case(tmp_path, edited("{min: 1, max: 1000000}", "[64-1]")))
    assert validate(case, case.variants[0], seed=0) == {"n": 63}


@pytest.mark.parametrize("line", ["from helper import right", "from .helper import right"])
def test_importing_a_sibling_gets_the_way_out(error_for, line):
    Path("helper.py").write_text("right = abs\n")
    Path("reference.py").write_text(line)
    assert "`pythonpath` in pytest's configuration" in error_for(SPEC)


BOMB = "let:\n  a0: &a0 [1, 1, 1, 1]\n" + "".join(
    f"  a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}, *a{n}]\n" for n in range(20)
)
MERGE_BOMB = "let:\n  a0: &a0 {k: 1}\n" + "".join(
    f"  a{n + 1}: &a{n + 1} {{<<: [*a{n}, *a{n}, *a{n}, *a{n}]}}\n" for n in range(12)
)


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        (SPEC + "#" * MOST_BYTES + "\n", "a spec may have at most 256 KiB"),
        (SPEC + "require: " + "[" * 5000 + "\n", "a spec may nest at most 32 levels"),
        (SPEC + "require: &a [*a]\n", "a spec may nest at most 32 levels"),
        (SPEC + BOMB, "at most 20,000 values and 256 KiB"),
        (SPEC + MERGE_BOMB, "at most 20,000 values and 256 KiB"),
        (SPEC + f"options: [&a {'x' * 100_000}, *a, *a]\n", "at most 20,000 values and 256 KiB"),
        (SPEC + "require: " + "1 + " * 20_000 + "1\n", "an expression may nest at most 100 levels"),
        (SPEC + "require: " + "not " * 101 + "1\n", "an expression may nest at most 100 levels"),
        (
            edited("variants:\n", "variants:\n" + "".join(f"  V{n}: [0, 1]\n" for n in range(30))),
            "a case may have at most 4,096 combinations of variants, not 2,147,483,648",
        ),
        (SPEC.replace("z = a", "é").encode("latin-1"), "case.yaml:1:14: this character is not UTF-8"),
        (SPEC + "\x1a", "case.yaml:18:1: the character '\\x1a' is not allowed"),
        (SPEC + 'options: "\\0"\n', "this escape gives a character that is not allowed"),
        (SPEC + 'options: "\\UFFFFFFFF"\n', "case.yaml:18:11: bad YAML"),
        (b"# Nothing yet.\n", "case.yaml:1: the spec is empty"),
        (SPEC.encode(), "cannot choose a source: the folder has no .cu file"),
    ],
    ids=lambda text: repr(text[-24:]),
)
def test_a_spec_that_cannot_be_read_or_passes_a_limit_gets_a_short_error(error_for, spec, problem):
    message = error_for(spec)
    assert problem in message.splitlines()[0]
    assert len(message) < 800


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ("verdict: race, at: 12", "a line's number changes"),
        ("verdict: race, at: 'saxpy.cu:4'", "a line's number changes"),
        ("verdict: race, at: ''", "expected text from one line"),
        ("verdict: race, at: []", "expected text from one line"),
        ("verdict: wrong-value, at: 'z[i] ='", "wrong-value has no source line"),
    ],
)
def test_an_at_that_could_match_no_line_is_refused(error_for, entry, problem):
    assert problem in error_for(f"{SPEC}known_failures: {{reason: a bug, {entry}}}\n")
