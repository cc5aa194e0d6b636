"""Writing the site into a folder."""

from collections.abc import Callable, Iterator
from pathlib import Path

from server import components
from static_site import lessons, pages
from teachkit._support import paths

MARK = "assets/teachkit.css"  # by which an earlier export is known


def build(folder: Path, progress: Callable[[float, str], None]) -> int:
    """Returns the number of bytes written. No file is ever removed."""
    if folder.is_dir() and any(folder.iterdir()) and not (folder / MARK).exists():
        raise ValueError(
            f"{folder} holds other files, which an export might overwrite. Name a new "
            "or empty folder"
        )
    paths.check_writable(folder / "index.html")
    parts = {
        "the styles": _styles,
        "the code's colours": lessons.code_colours,
        "the lessons": lessons.lessons,
        "Theorem 1": pages.theorem,
        "the results": pages.results,
        "the attacks": pages.gallery,
        "the boundaries": pages.boundaries,
        "what needs the live kit": pages.live,
    }
    size = 0
    for done, (title, files) in enumerate(parts.items()):
        progress(done / len(parts), title)
        for name, content in files():
            data = content.encode() if isinstance(content, str) else content
            paths.write_atomically(folder / name, data)
            size += len(data)
    return size


def _styles() -> Iterator[pages.File]:
    yield MARK, components.read("site/site.css")
    yield "assets/slides.js", components.read("site/slides.js")
