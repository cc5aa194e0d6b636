"""The views in browser/, put together from their files."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import streamlit as st

FOLDER = Path(__file__).parents[1] / "browser"
# The scripts that a view needs before its own.
HELPERS = {"boundaries": ("draw.js", "editing.js"), "pad": ()}


class Parts(NamedTuple):
    html: str
    css: str
    js: str


def read(file: str) -> str:
    return (FOLDER / file).read_text(encoding="utf-8")


@functools.cache
def parts(name: str) -> Parts:
    scripts = *HELPERS.get(name, ("draw.js",)), f"{name}.js"
    styles = ["style.css", *(path.name for path in FOLDER.glob(f"{name}.css"))]
    css, js = ("\n".join(map(read, files)) for files in (styles, scripts))
    return Parts(read(f"{name}.html"), css, js)


def show(name: str, **options: Any) -> None:
    """Registering a view again changes nothing."""
    html, css, js = parts(name)
    st.components.v2.component(name, html=html, css=css, js=js)(**options)
