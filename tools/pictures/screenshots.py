"""The screenshots of the annotated report."""

import io
import shutil

from PIL import Image
from playwright.sync_api import sync_playwright

import bettifit as bf
from pictures.drawing import save
from pictures.sources import EXAMPLE

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# The first and the last element of each screenshot.
REPORT_PARTS = {
    "findings": ("h1", "#established"),
    "evidence": ("h2:text('The evidence')", "main > .panels >> nth=1"),
    "models": ("h2:text('Which model')", "#advice"),
    "mechanisms": ("#migration summary", "#migration table"),
    "traits": ("#likeness summary", "#likeness table"),
}
# The elements that docs/guide/report.md explains, in the order of its numbers.
REPORT_MARKS = (
    "h1",
    "#established li:has-text('move at')",
    "#established li:has-text('They reverse')",
    "#established li:has-text('No cue')",
    "main > .panels >> nth=0",
    "main > .panels >> nth=1",
    "#models tr:has-text('migration')",
    "#models tr:has-text('random-walk')",
    "#advice",
    "#migration tr:has-text('Any steady drift')",
    "#migration tr:has-text('follows any flow')",
    "#migration tr:has-text('They align')",
    "#likeness tr:has-text('straightness')",
)
ADD_MARK = """(element, number) => {
    const mark = document.body.appendChild(document.createElement("div"));
    mark.textContent = number;
    mark.style = `position: absolute; left: 8px; top: ${element.getBoundingClientRect().top}px;
        width: 30px; border-radius: 15px; font: bold 16px/30px sans-serif; text-align: center;
        color: white; background: #b2182b`;
}"""


def report(folders):
    """Fit the example with its units, and photograph the parts of its report."""
    output = folders.work / "report"
    units = {"length_unit": "um", "time_unit": "s"}
    bf.fit(folders.movie(EXAMPLE), output=output, workers=1, progress=False, **units)
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(
            viewport={"width": 1060, "height": 900}
        )
        page.goto((output / "report.html").as_uri())
        page.add_style_tag(content="main { margin-left: 44px !important; width: 1000px; }")
        page.evaluate("document.querySelectorAll('#migration, #likeness').forEach(d => d.open = 1)")
        for number, selector in enumerate(REPORT_MARKS, start=1):
            page.locator(selector).first.evaluate(ADD_MARK, number)
        for name, selectors in REPORT_PARTS.items():
            first, last = (page.locator(selector).first.bounding_box() for selector in selectors)
            top, bottom = first["y"] - 8, last["y"] + last["height"] + 8
            clip = {"x": 0, "y": top, "width": 1060, "height": bottom - top}
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
            save(picture, f"report-{name}")
