"""A spec as people type and save it means what the clean one means."""

import ast
import dataclasses
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cuda_harness.cli.validation import validate
from cuda_harness.errors import CaseError
from cuda_harness.example.data import Data
from cuda_harness.example.geometry import planned_launches, program_for
from cuda_harness.example.request import DataKind
from cuda_harness.runner.case_sizes import axis_of
from cuda_harness.spec import Scope, load_case
from cuda_harness.spec.expression import Expression
from cuda_harness.spec.span import Span
from tests.spec.saxpy import SOURCE, SPEC, edited, write_case

WHOLE = f"{SPEC}source: {SOURCE}\n"
HABITS = {
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "trailing tabs": lambda text: text.replace("\n", "\t\n"),
    "comments": lambda text: text.replace("\n", "\t# größe ≤ 10: ok!\n"),
    "blank lines": lambda text: text.replace("\n", "\n\t\n"),
    "tabs after colons": lambda text: text.replace(": ", ":\t"),
    "no-break spaces": lambda text: text.replace("  ", "\xa0\xa0"),
    "wide indentation": lambda text: re.sub(r"(?m)^  ", "    ", text),
    "document markers": lambda text: f"%YAML 1.1\n---\n{text}\n...\n",
    "no last line break": str.rstrip,
}
SAVED = st.tuples(
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
)
SLIPS = [
    *"\n\t :,-#&*!|>'\"%@`[]{}()$=\\?~.0é\0\u2028",
    ": ",
    "<<: ",
    "&a ",
    "*a",
    "...",
    "1,000",
    "[]",
    "{}",
]
SLIPS += ["\nlet:", "\noptions: ", "\nallow: ", "\nknown_failures: ", "\ntolerance: ", "\nsymbols: ", "\n- "]
SEEDED = settings(derandomize=True, database=None, deadline=None)


def meaning(value):
    """A case without the places of its parts."""
    if isinstance(value, Expression):
        return ast.dump(value.tree)
    if dataclasses.is_dataclass(value):
        return meaning({name: part for name, part in vars(value).items() if not isinstance(part, Span)})
    if isinstance(value, dict):
        return [(key, meaning(part)) for key, part in value.items()]
    return list(map(meaning, value)) if isinstance(value, tuple) else value


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    return lambda spec: load_case(write_case(folder, spec))


def scope_of(case):
    return Scope(case, case.variants[0], {"n": 100}, seed=0)


@settings(SEEDED, max_examples=80)
@given(habits=st.sets(st.sampled_from(list(HABITS))), saved=SAVED)
def test_any_mix_of_habits_and_encodings_gives_the_same_case(load, habits, saved):
    text, (line_break, encoding) = WHOLE, saved
    for name, habit in HABITS.items():
        text = habit(text) if name in habits else text
    assert meaning(load(text.replace("\n", line_break).encode(encoding))) == meaning(load(SPEC))


@settings(SEEDED, max_examples=600)
@given(
    st.lists(st.tuples(st.integers(0, len(WHOLE)), st.integers(0, 12), st.sampled_from(SLIPS)), max_size=4)
)
def test_a_mangled_spec_loads_or_gets_an_error_with_its_line(load, edits):
    text = WHOLE
    for position, length, slip in edits:
        text = text[:position] + slip + text[position + length :]
    try:
        load(text.encode())
    except CaseError as error:
        assert re.match(r"\S*case\.yaml:\d+:", str(error))


@pytest.mark.parametrize(
    ("typed", "top"),
    [
        ("1e6", 10**6),
        ("2**20", 2**20),
        ("1 << 10", 1024),
        ("1_000", 1000),
        ("min(BLOCK, 7) * 2", 14),
        ("'64'", 64),
    ],
)
def test_numbers_as_people_write_them(load, typed, top):
    case = load(edited("1000000", typed))
    assert axis_of(case.sizes[0], scope_of(case)).values == range(1, top + 1)


@pytest.mark.parametrize(
    "grid",
    ["[cdiv(n, 16), cdiv(1e2, 50)]", "(cdiv(n, 16), 2)", "cdiv(n, 16), 2,", "\n    - cdiv(n, 16)\n    - 2"],
)
def test_a_grid_with_or_without_brackets(load, grid):
    scope = scope_of(load(edited("cdiv(n, BLOCK)", grid)))
    ((_, geometry),) = planned_launches(Data(scope, DataKind.MIXED))
    assert geometry.grid == (7, 2, 1)


def test_variants_are_literals(load):
    case = load(edited("[32, 256]", "[2**10, 1e-5, true, on, '8', 010, -3, a-b, 'f<int, 2>']"))
    values = [variant["BLOCK"] for variant in case.variants]
    assert repr(values) == "[1024, 1e-05, True, 'on', '8', '010', -3, 'a-b', 'f<int, 2>']"


def test_types_in_defines_get_their_c_names(load):
    spec = (
        edited("[32, 256]", "[32]\n  T: [float64]") + "defines: {A: float, B: $T, C: \"'half'\", D: false}\n"
    )
    assert program_for(scope_of(load(spec)), []).defines == (("A", "float"), ("B", "double"), ("C", "half"))


def test_a_launch_can_inherit_from_another(load):
    launches = "launch:\n  - &first {kernel: saxpy, grid: n, block: 1}\n  - {<<: *first, block: 2}\nexpect"
    case = load(re.sub(r"(?s)launch:.*expect", launches, SPEC))
    assert [(each.kernel.text, each.block.text) for each in case.launches] == [("saxpy", "1"), ("saxpy", "2")]


def test_spaces_and_accents_in_the_folder_and_the_names(tmp_path):
    folder = tmp_path / "my größte case"
    path = write_case(folder, re.sub(r"\bn\b", "\N{MICRO SIGN}", SPEC).encode(), "case.yml")
    (folder / "ein kern.cu").write_bytes(
        b"\xef\xbb\xbf// \xe9\r\n" + SOURCE.read_bytes().replace(b"\n", b"\r\n")
    )
    case = load_case(path)
    assert case.name == "my größte case"
    assert list(validate(case, case.variants[0], seed=0).values()) == [3]
