"""What a test says that it left out."""

import pytest

from cuda_harness.example.request import Reply
from cuda_harness.runner.examples import Example
from cuda_harness.runner.not_run import untested
from cuda_harness.search import Axis, Conclusion, Origin


@pytest.mark.parametrize(
    ("light", "said"),
    [({(50,)}, []), ({(50,), (99,)}, ["other kinds of data for n above 1, up to 99"])],
)
def test_largest_examples_with_one_kind_of_data_are_named(light, said):
    examples = [Example({"n": n}, Origin.SWEEP, Reply()) for n in (1, 50, 99)]
    lines = untested([Axis("n", range(1, 100))], examples, Conclusion([], None, {}, light))
    assert [line.partition(":")[0] for line in lines] == said
