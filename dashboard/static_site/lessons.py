"""Each lesson as a page to read and as slides, from the outputs that it has stored."""

import base64
import html
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from static_site import markup
from static_site.pages import File
from teachkit._support import handouts, paths

DASHBOARD = re.compile(r"\(http://127\.0\.0\.1:8501/(\w*)([^)]*)\)")
FOLD = re.compile(r"</?details>|<summary>.*?</summary>")
KEYS = '<script src="assets/slides.js"></script>'


def lessons() -> Iterator[File]:
    rows = []
    for path in sorted(paths.bundled("notebooks").glob("*.ipynb")):
        cells = handouts.without_solutions(path).cells
        title = cells[0].source.splitlines()[0].removeprefix("# ")
        yield from _store_figures(path, cells)
        slides = _slides(cells)
        reading = "".join(_to_read(slides))
        showing = "".join(_to_show(slide) for slide in slides) + KEYS
        yield f"{path.stem}.html", markup.page("lessons", title, reading, "prose")
        yield (
            f"{path.stem}-slides.html",
            markup.page("lessons", title, showing, "slides"),
        )
        rows.append(
            f"| [{title}]({path.stem}.html) | [slides]({path.stem}-slides.html) |"
        )
    words = (
        "The figures are stills. Running a lesson needs [the live kit](live.html).\n\n"
        "| to read | to present |\n| --- | --- |\n"
    )
    body = markup.markdown(words + "\n".join(rows))
    yield "lessons.html", markup.page("lessons", "Lessons", body, "prose")


def code_colours() -> Iterator[File]:
    light = HtmlFormatter(style="default").get_style_defs(".highlight")
    dark = HtmlFormatter(style="github-dark").get_style_defs(".highlight")
    yield (
        "assets/code.css",
        (
            f"@media (prefers-color-scheme: light) {{{light}}}\n"
            f"@media (prefers-color-scheme: dark) {{{dark}}}"
        ),
    )


def _store_figures(path: Path, cells: list[Any]) -> Iterator[File]:
    for number, cell in enumerate(cells):
        for place, output in enumerate(cell.get("outputs", [])):
            if png := output.get("data", {}).get("image/png"):
                output.file = f"assets/{path.stem}-{number}-{place}.png"
                yield output.file, base64.b64decode(png)


def _slides(cells: list[Any]) -> list[list[Any]]:
    """The cells, grouped as the notebook's own slide marks say."""
    slides: list[list[Any]] = []
    for cell in cells:
        if cell.metadata.slideshow.slide_type == "slide":
            slides.append([])
        slides[-1].append(cell)
    return slides


def _to_read(slides: list[list[Any]]) -> Iterator[str]:
    """What follows a Predict is folded away."""
    asked = False
    for slide in slides:
        body = "".join(_cell(cell, fold_code=False) for cell in slide)
        fold = f"<details><summary>Show the answer</summary>{body}</details>"
        yield fold if asked else body
        asked = "**Predict" in slide[-1].source


def _to_show(slide: list[Any]) -> str:
    cells = [cell for cell in slide if cell.metadata.slideshow.slide_type != "skip"]
    body = "".join(_cell(cell, fold_code=True) for cell in cells)
    return f"<section hidden><div>{body}</div></section>"


def _cell(cell: Any, fold_code: bool) -> str:
    if cell.cell_type == "markdown":
        words = DASHBOARD.sub(_link, FOLD.sub("", cell.source))
        return markup.markdown(words.replace(".ipynb)", ".html)"))
    code = highlight(cell.source, PythonLexer(), HtmlFormatter())
    if fold_code and (cell.outputs or "import " in cell.source):
        code = f'<details class="code"><summary>code</summary>{code}</details>'
    return code + "".join(map(_output, cell.outputs))


def _output(output: Any) -> str:
    data = output.get("data", {})
    if "file" in output:
        return markup.image(output.file, "The figure that the code above draws")
    if "text/html" in data:
        return f'<div class="scrolls">{data["text/html"]}</div>'
    if output.get("name") == "stderr":  # progress bars
        return ""
    return f"<pre>{html.escape(output.get('text') or data['text/plain'])}</pre>"


def _link(found: re.Match[str]) -> str:
    """To the page here that stands in for the dashboard's."""
    page = found[1] or "index"
    here = page in markup.MENU and not re.search("drawn|point=", found[2])
    return f"({page}.html{found[2]})" if here else "(live.html)"
