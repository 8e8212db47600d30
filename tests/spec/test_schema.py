import json
from pathlib import Path

import pytest
import yaml

from cuda_harness.findings import Verdict
from cuda_harness.spec.loader import KEYS
from tests.spec.saxpy import edited

jsonschema = pytest.importorskip("jsonschema")

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "harness/cuda_harness/spec/case.schema.json").read_text())


def test_it_knows_the_loaders_keys_and_verdicts():
    assert list(SCHEMA["properties"]) == list(KEYS)
    assert SCHEMA["definitions"]["verdict"]["enum"] == [each for each in Verdict if each.is_failure]


@pytest.mark.parametrize("spec", sorted(ROOT.glob("cases/*/*case.yaml")), ids=lambda path: path.parent.name)
def test_it_accepts_every_case(spec):
    jsonschema.validate(yaml.safe_load(spec.read_text()), SCHEMA)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("outputs:", "ouputs:"),
        ("  block: BLOCK\n", ""),
        ("max:", "maximum:"),
        ("x: float32[n]", "x: float32"),
        ("[32, 256]", "[]"),
        ("inputs:", "allow: [pass]\ninputs:"),
        ("2.5 * x + y", "{rtol: 0}"),
    ],
)
def test_it_refuses_a_slip(old, new):
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(yaml.safe_load(edited(old, new)), SCHEMA)
