"""Every import path, name, argument, value and option in the docs of release 0.1 still works."""

import inspect
import json
import re
from pathlib import Path
from pkgutil import resolve_name

import pytest

import napari_graphcut_priors as gc
from napari_graphcut_priors.cli import main

RELEASED = json.loads((Path(__file__).parent / "saved/interface-0.1.json").read_text())


@pytest.mark.parametrize(("path", "arguments"), RELEASED["names"].items())
def test_a_name_is_there_with_its_arguments(path, arguments):
    found = resolve_name(gc.__name__ + path)
    assert not arguments or set(arguments.split()) <= inspect.signature(found).parameters.keys()


@pytest.mark.parametrize(("kind", "choices"), RELEASED["values"].items())
def test_settings_take_their_values(kind, choices):
    for name, values in choices.items():
        assert [getattr(getattr(gc, kind)(**{name: v}), name) for v in values] == values


@pytest.mark.parametrize(("command", "options"), RELEASED["options"].items())
def test_a_command_has_its_options(command, options, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    assert set(options.split()) <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))
