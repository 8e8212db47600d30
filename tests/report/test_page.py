"""`index.html` in a real browser."""

import re
import shutil
from dataclasses import replace

import pytest

from cuda_harness.report.changes import Baseline
from cuda_harness.report.html import render_html, render_page
from cuda_harness.report.merge import merge
from tests.report.samples import HOSTILE, RUN, failing, failing_in_two_sizes, hostile, passing, results

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect

# The text's colour and that of the nearest ground behind it.
COLOURS = """elements => elements.map(element => {
    let ground = element;
    while (getComputedStyle(ground).backgroundColor.startsWith("rgba")) ground = ground.parentElement;
    return [getComputedStyle(element).color, getComputedStyle(ground).backgroundColor];
})"""


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if path is None:
        pytest.skip("no Chromium on PATH")
    with sync_api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def show(browser, tmp_path):
    """Opens a page from disk. Any script error, or request for a second file, fails the test."""
    context = browser.new_context(offline=True, permissions=["clipboard-read", "clipboard-write"])
    page = context.new_page()
    address = (tmp_path / "index.html").as_uri()
    trouble = []
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("request", lambda request: request.url == address or trouble.append(request.url))

    def show(html):
        (tmp_path / "index.html").write_text(html)
        page.goto(address)
        return page

    yield show
    context.close()
    assert not trouble


def luminance(colour):
    channels = [int(value) / 255 for value in re.findall(r"\d+", colour)]
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in channels]
    return sum(weight * c for weight, c in zip((0.2126, 0.7152, 0.0722), linear, strict=True))


def test_the_first_screen_of_200_cases_says_what_broke_whether_it_is_new_and_how_to_see_it(show):
    fine = [passing(f"fine{n}", sizes=[{"n": 1}, {"n": 2}]) for n in range(198)]
    tests = [*fine, failing("old"), failing()]
    changes = Baseline(results(*fine, failing("old"), passing())).compare(tests)
    page = show(render_html(results(*tests, changes=changes)))
    page.set_viewport_size({"width": 1280, "height": 900})
    expect(page.locator("#failing li")).to_contain_text(["new ramp[BLOCK-256]", "failed old[BLOCK-256]"])
    expect(page.locator(".case")).to_have_count(200)
    expect(page.locator(".reproduce").first).to_contain_text(failing().failures[0].reproduce)
    expect(page.locator(".reproduce").first).to_be_in_viewport()
    expect(page.locator(".facts")).to_contain_text(re.compile("H100.*580.65.*13.0.88.*0123abcd", re.DOTALL))

    page.locator("#filter").fill("fine197")
    expect(page.locator(".case:visible")).to_have_count(1)


def test_a_link_opens_a_folded_failure_whose_command_can_be_copied(show):
    page = show(render_html(results(failing(block=32), failing())))
    command = page.locator(".reproduce").last
    expect(command).to_be_hidden()
    page.get_by_role("link", name="ramp[BLOCK-256]").click()
    command.get_by_role("button").click()
    expect(command.get_by_role("button")).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == failing().failures[0].reproduce


def test_states_differ_in_shape_and_block_boundaries_are_marked(show):
    sizes = [{"n": n} for n in (31, 32, 33)]
    tests = [failing(block=32, sizes=sizes), failing(block=16, sizes=sizes[1:], known="old")]
    page = show(render_html(results(*tests)))
    assert page.locator("td.cell").all_text_contents() == ["✓", "✓", "✕", "", "✓", "△"]
    assert page.locator("td.boundary").evaluate_all("cells => cells.map(cell => cell.cellIndex)") == [2, 2]


def test_bad_elements_are_drawn_where_they_lie(show):
    page = show(render_html(results(failing_in_two_sizes())))
    whole, bad = (page.locator(f".where {tag}").bounding_box() for tag in ("svg", "rect"))
    assert bad["width"] == pytest.approx(whole["width"], abs=1)
    assert bad["y"] == pytest.approx(whole["y"] + whole["height"] * 16 / 17, abs=1)
    expect(page.get_by_role("img", name="Outcomes by m and n")).to_be_visible()


def test_text_has_contrast_in_light_and_dark(show):
    page = show(render_html(results(hostile(), failing("old", known="on record"), passing())))
    papers = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        for pair in page.locator("body, .badge, .cell, .muted, .warning, dt, pre").evaluate_all(COLOURS):
            darker, lighter = sorted(map(luminance, pair))
            assert (lighter + 0.05) / (darker + 0.05) >= 4.5, (scheme, pair)
        papers.append(luminance(page.locator("body").evaluate_all(COLOURS)[0][1]))
    assert papers[0] > 0.8 > 0.1 > papers[1]


def test_users_text_stays_text_and_does_not_widen_a_phone(show):
    page = show(render_html(results(hostile(), run=replace(RUN, device=HOSTILE))))
    page.set_viewport_size({"width": 400, "height": 800})
    expect(page.locator("img")).to_have_count(0)
    expect(page.locator(".case h3")).to_have_text(HOSTILE)
    expect(page.locator(".source")).to_contain_text(HOSTILE)
    assert page.evaluate("document.documentElement.scrollWidth") <= 400


def test_a_merged_cell_leads_to_that_runs_failure(show):
    runs = [results(passing()), results(failing(), run=replace(RUN, device="NVIDIA L4"))]
    page = show(render_page("merged.html", merged=merge(runs)))
    expect(page.locator(".overview thead th")).to_have_text(["test", "NVIDIA H100", "NVIDIA L4"])
    page.get_by_role("link", name="failed").click()
    expect(page.locator(".source")).to_be_in_viewport()
