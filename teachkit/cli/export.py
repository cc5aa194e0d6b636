"""`teachkit export`"""

import importlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Argument

from teachkit._support import paths
from teachkit.cli.options import progress_bar


def export(
    folder: Annotated[Path, Argument(help="New, empty, or an earlier export.")],
) -> None:
    """Write a site that needs no server: the sliders, results, lessons and slides."""
    sys.path.insert(0, str(paths.bundled("dashboard")))  # as Streamlit does for a page
    site = importlib.import_module("static_site.building")
    with progress_bar() as progress:
        size = site.build(folder, progress)
    print(
        f"Wrote {size / 1e6:.1f} MB. Open {folder / 'index.html'}, or put the folder "
        "on any web host."
    )
