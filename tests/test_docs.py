import re
from pathlib import Path

import numpy as np
import pytest
from drawings import iou

import napari_graphcut_priors as gc
from napari_graphcut_priors.io.samples import mitochondria
from napari_graphcut_priors.methods.learning.api import STEPS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def run_examples(page):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_the_api_page_names_everything_and_its_tour_runs():
    text = (ROOT / "docs" / "api.md").read_text("utf-8")
    assert [name for name in gc.__all__ if f"`{name}" not in text] == []
    run_examples("docs/api.md")


def test_the_readme_example_outlines_a_cell():
    names = run_examples("README.md")
    assert iou(names["labels"], names["truth"][0] == names["truth"][0, 260, 300]) > 0.85


def test_the_mitochondria_example_gives_their_volumes(monkeypatch):
    corner = [array[:7, :290, :310] for array in mitochondria.mitochondria_stack()]  # for speed
    monkeypatch.setattr(mitochondria, "mitochondria_stack", lambda: corner)
    monkeypatch.setitem(STEPS, "objects", 60)
    names = run_examples("docs/walkthroughs/mitochondria.md")
    true_volume = np.count_nonzero(names["truth"]) * np.prod(names["spacing"])
    assert names["table"]["size"].sum() == pytest.approx(true_volume, rel=0.25)


def test_the_dense_example_finds_the_cells_and_has_something_to_review():
    names = run_examples("docs/walkthroughs/dense-slice.md")
    assert names["labels"].max() == pytest.approx(names["truth"].max(), rel=0.25)
    assert names["suggestion"].patches


def test_the_neurite_example_follows_each_click():
    names = run_examples("docs/walkthroughs/neurites.md")
    labels, truth = names["labels"], names["truth"]
    for click in names["clicks"]:
        assert iou(labels == labels[click], truth == truth[click]) > 0.8


def test_the_retina_example_finds_the_thinning(monkeypatch):
    monkeypatch.setattr("napari_graphcut_priors.methods.layers.learnt.api._STEPS", 200)
    control, thinned = run_examples("docs/walkthroughs/retina-study.md")["means"]["mean"]
    assert thinned / control == pytest.approx(0.7, abs=0.1)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
