"""An argument or an input that never changed the result gets a warning, unless that is plainly meant."""

import re
from pathlib import Path

import pytest

SOURCE = Path(__file__).with_name("idle.cu")
SPEC = """
sizes:
  n: [1, 3, 64, 600]
let:
  decay: 0.01
inputs:
  g: float32[n]
  mask: float32[n]
outputs:
  w: float32[n] = ...
{how}
expect:
  w: {{value: "w - 1e-3 * (g + {term})", atol: 0.01}}
"""


def idle_in(lab, name, term="decay * mask * w"):
    launch = f"launch: {{kernel: {name}, grid: 'cdiv(n, 64)', block: 64, args: 'w, g, mask, decay, n'}}"
    how = f"call: {name}(w, g, mask, decay, n)" if name.startswith("host") else launch
    record = lab.search(lab.case(SPEC.format(how=how, term=term), SOURCE))
    assert record.outcome == "passed"
    return re.findall(r"never depended on (?:the input )?`(\w+)`", "\n".join(record.warnings))


@pytest.mark.parametrize(
    ("name", "idle"),
    [
        ("no_decay", ["decay"]),
        ("no_mask", ["mask"]),
        ("read_and_dropped", ["mask", "decay"]),
        ("host_drops_it", ["decay"]),
    ],
)
def test_what_is_ignored_is_named(lab, name, idle):
    assert idle_in(lab, name) == idle


@pytest.mark.parametrize(
    "name", ["right", "only_when_large", "only_on_rare_data", "unnamed", "marked", "silenced"]
)
def test_what_is_used_or_said_to_be_unused_is_not(cpu_lab, name):
    assert idle_in(cpu_lab, name) == []


def test_what_the_reference_names_and_leaves_out_is_meant(cpu_lab):
    assert idle_in(cpu_lab, "read_and_dropped", term="(decay * mask * w if n < 0 else 0)") == []
