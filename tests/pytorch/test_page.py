from importlib.util import find_spec

import pytest

from tests.docs import test_manual


@pytest.mark.skipif(not find_spec("torch"), reason="needs the 'torch' extra")
def test_the_page_prints_what_it_shows(tmp_path):
    test_manual.test_the_examples_print_what_the_page_shows("pytorch.md", tmp_path)
    drafted = test_manual.output_of("cuda-harness new softplus/softplus.cu --output draft", tmp_path)
    assert "inputs:" in drafted and "\ncall: result = softplus_cuda(x)\n" in drafted, drafted
