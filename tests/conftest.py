import os
from functools import cache

import pytest

from napari_graphcut_priors.cli.commands import demo

why_no_window = cache(demo.why_no_window)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Windows on one display take the mouse from each other, so one worker opens them all."""
    for item in items:
        if "window" in item.fixturenames or item.path.parent.name == "widgets":
            item.add_marker(pytest.mark.xdist_group("window"))


@pytest.fixture(autouse=True)
def private_autosaves(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("GRAPHCUT_PRIORS_AUTOSAVE", str(tmp_path_factory.mktemp("autosave")))


@pytest.fixture
def window():
    """A real napari window. GRAPHCUT_PRIORS_NEED_WINDOW turns a skip into a failure."""
    if reason := why_no_window():
        (pytest.fail if os.environ.get("GRAPHCUT_PRIORS_NEED_WINDOW") else pytest.skip)(reason)
    from driver import Window

    with Window() as opened:
        yield opened
    assert not opened.errors


@pytest.fixture(scope="session")
def scan_model():
    """The layers of the generated scan, learnt briefly."""
    from napari_graphcut_priors.io.synthetic_layers import layered_scan
    from napari_graphcut_priors.methods.layers.learnt import api

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(api, "_STEPS", 250)
        return api.learn_layers(*layered_scan((160, 240)), names={2: "Fibres"}, spacing=(4, 10))
