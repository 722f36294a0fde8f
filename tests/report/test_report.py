"""The report, in a real browser."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import bettifit as bf

BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)
MARKUP = "<img src=x onerror=alert(1)>$\\q$"

pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium on the PATH")


@pytest.fixture(scope="module")
def result(small_swarm, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    file = folder / "cells & 'co'.csv"
    small_swarm().to_csv(file, index=False)
    settings = {"models": "random-walk,vicsek", "runs": 110, "workers": 1, "predictive_runs": 4}
    return bf.fit(file, length_unit=f"</script>{MARKUP}", output=folder / "out", **settings)


@pytest.fixture(scope="module")
def browser():
    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=BROWSER, args=quiet)


@contextmanager
def opened(browser, result, **options):
    page, trouble = browser.new_page(offline=True, **options), []
    address = (result.settings.output / "report.html").as_uri()
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: trouble.append(message.text))
    page.on("request", lambda r: r.url == address or r.url.startswith("data:") or trouble.append(r))
    page.goto(address)
    yield page
    page.close()
    assert trouble == []


@pytest.fixture(scope="module")
def page(browser, result):
    """With its movies at rest: without a graphics card, playing them takes a whole core."""
    with opened(browser, result, reduced_motion="reduce") as page:
        page.eval_on_selector_all("details", "all => all.forEach(fold => fold.open = true)")
        yield page


@pytest.fixture
def playing(browser, result):
    with opened(browser, result) as page:
        yield page


def pictures(page):
    return page.eval_on_selector_all("canvas", "all => all.map(canvas => canvas.toDataURL())")


def test_it_opens_with_the_answer_and_every_figure_shows(page, result):
    assert page.inner_text("main > :first-child") == result.answer
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    posteriors = sum(
        len(fit.parameters) for name, fit in result.models.items() if name in result.contenders
    )
    # There are three crockers, and then the pairs, the reliability curve and the map.
    assert len(widths) == 3 + posteriors + 3
    assert min(widths) > 0
    assert all(miss in page.inner_text("main") for miss in result.models["vicsek"].misses)


def test_checks_and_settings_are_folded(playing):
    assert not any(playing.is_visible(part) for part in ("#study", "#tests table", "#trust p"))
    assert playing.is_visible("#models")
    assert "BIC" not in playing.text_content("main")  # which chooses nothing under this method


def test_the_movies_play_and_follow_the_slider(playing):
    shown = playing.inner_text("#frame-label")
    playing.locator("#frame-label").filter(has_not_text=shown).wait_for()
    playing.fill("#frame", "3")
    assert (playing.inner_text("#play"), playing.inner_text("#frame-label")) == ("Play", "frame 3")
    early = pictures(playing)
    playing.fill("#frame", "20")
    assert len({*early, *pictures(playing)}) == 6


def test_the_user_s_text_stays_text(page):
    assert MARKUP in page.inner_text("main")
    assert "cells & 'co'.csv" in page.inner_text("main")
    assert page.locator("img[src=x]").count() == 0


def test_it_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


@pytest.mark.slow
def test_its_study_file_repeats_the_run(page, result, tmp_path):
    shutil.copy(result.settings.data[0], tmp_path)
    (tmp_path / "study.toml").write_text(page.inner_text("#study"), encoding="utf-8")
    assert bf.fit(tmp_path / "study.toml", progress=False).to_dict() == result.to_dict()
