"""Markdown, mathematics and tables as HTML that needs nothing from elsewhere."""

import base64
import html
import string
from typing import Any

import mistune
import pandas as pd
from latex2mathml.converter import convert

from teachkit.dashboard import browser

MENU = {
    "index": "Boundaries",
    "train": "Train",
    "theorem": "Theorem 1",
    "attack": "Attacks",
    "results": "Results",
    "lessons": "Lessons",
    "live": "The live kit",
}


class _WithMathML(mistune.HTMLRenderer):
    """Browsers lay out MathML themselves, with no script and no fonts of ours."""

    def inline_math(self, text: str, **_: Any) -> str:
        return convert(text)

    def block_math(self, text: str, **_: Any) -> str:
        return convert(text, display="block")


_markdown = mistune.create_markdown(
    renderer=_WithMathML(escape=False), plugins=["table", "math"]
)


def markdown(text: str) -> str:
    """For the kit's own words only: HTML in them is kept."""
    return str(_markdown(text))


def table(frame: pd.DataFrame, index: bool = True) -> str:
    return f'<div class="scrolls">{frame.to_html(border=0, index=index)}</div>'


def image(png: bytes, description: str) -> str:
    source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return f'<img src="{source}" alt="{html.escape(description)}">'


def page(name: str, title: str, body: str, kind: str = "") -> str:
    """A whole page, with the menu's entry of that name marked."""
    menu = "".join(
        f'<a href="{each}.html"{" aria-current=page" * (each == name)}>{words}</a>'
        for each, words in MENU.items()
    )
    frame = string.Template(browser.read("site/page.html"))
    return frame.substitute(title=html.escape(title), menu=menu, body=body, kind=kind)
