import os
from functools import cache

import pytest

from napari_graphcut_priors.cli.commands import demo

why_no_window = cache(demo.why_no_window)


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
