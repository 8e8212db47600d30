import json
from importlib.resources import files

import pytest

from cuda_harness.report.changes import Baseline
from cuda_harness.report.folder import UnwritableFolder, prepare_folder, replace_file, write_reports
from cuda_harness.report.record import Outcome
from cuda_harness.report.store import UnreadableResults, json_lines, json_schema, read_results
from tests.report.samples import failing, failing_in_two_sizes, hostile, passing, results, without_examples

SCHEMA = json.loads(files("cuda_harness.report").joinpath("results.schema.json").read_text())
MINIMAL = {
    "schema": 1,
    "run": {"backend": "gpu", "device": "NVIDIA H100", "seed": 7},
    "tests": [
        {
            "id": "cases/ramp/case.yaml::ramp[BLOCK-256]",
            "case": "ramp",
            "variant": {"BLOCK": 256},
            "outcome": "failed",
            "checks": ["values", "bounds"],
            "examples": [
                {"sizes": {"n": 256}, "verdict": "pass"},
                {"sizes": {"n": 257}, "verdict": "out-of-bounds-write"},
            ],
            "smallest": {"sizes": {"n": 257}, "verdict": "out-of-bounds-write"},
            "pattern": "n > 256 and n % 256 != 0",
        }
    ],
}


def render_json(results):
    return "".join(json_lines(results))


def validate(document):
    pytest.importorskip("jsonschema").validate(document, SCHEMA)


def stored(tmp_path, text):
    (tmp_path / "stored.json").write_text(text)
    return tmp_path / "stored.json"


def test_the_shipped_schema_is_current():
    def names(schema):
        return {name: set(kind.get("enum") or kind["properties"]) for name, kind in schema["$defs"].items()}

    remedy = "run: python -m cuda_harness.report.store > harness/cuda_harness/report/results.schema.json"
    assert names(json_schema()) == names(SCHEMA), remedy


def test_what_is_written_fits_the_schema_and_reads_back_the_same(tmp_path):
    tests = [failing_in_two_sizes(), hostile(), failing(known="old"), without_examples(Outcome.ERROR, "typo")]
    written = results(*tests, changes=Baseline(results(passing())).compare(tests))
    assert read_results(stored(tmp_path, render_json(written))) == written
    validate(json.loads(render_json(written)))


def test_an_example_takes_one_short_line():
    line = '{"sizes":{"n":5},"verdict":"pass","checks":["values","bounds"],"origin":"sweep"},'
    assert line in map(str.strip, render_json(results(passing())).splitlines())


def test_the_least_that_the_format_promises_is_enough_for_every_report(tmp_path):
    minimal = read_results(stored(tmp_path, json.dumps(MINIMAL)))
    write_reports(minimal, tmp_path)
    assert "out-of-bounds-write at n=257" in (tmp_path / "index.html").read_text()
    assert "out-of-bounds-write at n=257" in (tmp_path / "matrix.md").read_text()
    assert Baseline(minimal).failing_sizes() == {MINIMAL["tests"][0]["id"]: [{"n": 257}]}
    validate(MINIMAL)


def test_fields_from_a_later_version_are_ignored(tmp_path):
    later = {**MINIMAL, "more": 1, "tests": [{**MINIMAL["tests"][0], "more": [2]}]}
    assert read_results(stored(tmp_path, json.dumps(later))).tests[0].case == "ramp"


@pytest.mark.parametrize("text", ["", "[]", '{"schema": 1', json.dumps({**MINIMAL, "schema": 2})])
def test_anything_else_is_refused_by_name(tmp_path, text):
    with pytest.raises(UnreadableResults, match=r"stored\.json is not a results\.json"):
        read_results(stored(tmp_path, text))


def test_a_reader_of_the_old_report_never_sees_part_of_the_new(tmp_path):
    report = stored(tmp_path, "old")
    with report.open() as reader:
        replace_file(report, ["new"])
        assert (reader.read(), report.read_text()) == ("old", "new")
    assert list(tmp_path.iterdir()) == [report]


def test_a_write_that_is_cut_short_leaves_the_old_report_and_no_draft(tmp_path):
    def pieces():
        yield "half"
        raise KeyboardInterrupt

    report = stored(tmp_path, "old")
    with pytest.raises(KeyboardInterrupt):
        replace_file(report, pieces())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folder_in_a_reports_place_is_found_beforehand(tmp_path):
    (tmp_path / "index.html").mkdir()
    with pytest.raises(UnwritableFolder, match=r"index\.html is a folder"):
        prepare_folder(tmp_path)
