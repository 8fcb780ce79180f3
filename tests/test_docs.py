import re
from pathlib import Path

import pytest

import napari_graphcut_priors as gc

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_api_page_names_everything_and_its_tour_runs():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in gc.__all__ if f"`{name}" not in text] == []
    exec(re.search(r"```python\n(.*?)```", text, re.DOTALL)[1], {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
