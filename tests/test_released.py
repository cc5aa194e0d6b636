"""A program written against a release keeps working.

released_names.json lists the names of release fabf7ca with their parameters, its
commands with their flags, and its pages with their URL parameters.
"""

import functools
import importlib
import inspect
import json
from pathlib import Path

import pytest
import typer

from teachkit import cli

FIXTURE = Path(__file__).with_name("released_names.json")
RELEASED = json.loads(FIXTURE.read_bytes())
CHANGELOG = (Path(__file__).parents[1] / "CHANGELOG.md").read_text(encoding="utf-8")


@pytest.mark.parametrize("name", RELEASED["names"])
def test_a_released_name_takes_its_arguments_with_their_defaults(name):
    module, *path = name.split(".")
    found = functools.reduce(
        getattr, path, importlib.import_module(f"teachkit.{module}")
    )
    if not RELEASED["names"][name]:
        return
    now = dict(inspect.signature(found).parameters)
    now.pop("self", None)
    now = {key: each for key, each in now.items() if each.kind != each.VAR_KEYWORD}
    by_place, _, by_name = (
        part.split() for part in RELEASED["names"][name].partition("*")
    )

    names = [entry.partition("=")[0] for entry in by_place]
    assert list(now)[: len(names)] == names
    assert all(now[key].kind != inspect.Parameter.KEYWORD_ONLY for key in names)
    for entry in by_place + by_name:
        key, _, default = entry.partition("=")
        parameter = now.pop(key)
        if default:
            assert parameter.default is not parameter.empty
            assert default in ("…", repr(parameter.default).replace(" ", ""))
    required = [
        key
        for key, each in now.items()
        if each.default is each.empty and each.kind != each.VAR_POSITIONAL
    ]
    assert required == []


@pytest.mark.parametrize("name", RELEASED["commands"])
def test_a_released_command_has_its_flags_or_an_upgrade_step(name):
    options = typer.main.get_command(cli.app).commands[name].params
    flags = {flag for option in options for flag in option.opts + option.secondary_opts}
    for flag in set(RELEASED["commands"][name].split()) - flags:
        assert f"`{name} {flag}` is gone. Use " in CHANGELOG
