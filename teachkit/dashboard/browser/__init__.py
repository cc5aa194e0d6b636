"""The views that run in the browser, put together from their files."""

import functools
from pathlib import Path

FOLDER = Path(__file__).parent
# The scripts that a view needs before its own.
HELPERS = {"boundaries": ("draw.js", "editing.js"), "pad": ()}


def read(file: str) -> str:
    return (FOLDER / file).read_text(encoding="utf-8")


@functools.cache
def parts(name: str) -> tuple[str, str, str]:
    """A view's HTML, CSS and JavaScript."""
    scripts = *HELPERS.get(name, ("draw.js",)), f"{name}.js"
    styles = ["style.css", *(path.name for path in FOLDER.glob(f"{name}.css"))]
    css, js = ("\n".join(map(read, files)) for files in (styles, scripts))
    return read(f"{name}.html"), css, js
