"""The manual's chart and links."""

import re
import sys

from harness import ROOT, check


def test_the_chart_shows_the_recorded_figures():
    drawn = check(sys.executable, ROOT / "scripts/draw_speed.py")
    assert "<circle" in drawn
    assert drawn == (ROOT / "docs/speed.svg").read_text()


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for path, anchor in re.findall(r"\]\(([^:)# ]*)#?([\w-]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors_of(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []
