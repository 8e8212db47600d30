"""`index.html`: one file that opens offline."""

import hashlib
from functools import cache

import jinja2

from cuda_harness.report import changes, coverage, matrix, plots, summary, text, words
from cuda_harness.report.record import Outcome, Results


def render_html(results: Results) -> str:
    return render_page("run.html", results=results)


def render_page(template: str, **values: object) -> str:
    return _environment().get_template(template).render(values)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("cuda_harness.report"),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals.update(
        changes=changes,
        coverage=coverage,
        matrix=matrix,
        plots=plots,
        summary=summary,
        text=text,
        words=words,
        Outcome=Outcome,
    )
    environment.filters["anchor"] = _anchor
    return environment


def _anchor(test_id: str, run_number: int = 0) -> str:
    """The same from night to night, so that a link to a test keeps working."""
    return f"test-{run_number}-{hashlib.sha256(test_id.encode()).hexdigest()[:10]}"
