import gc
import os
from pathlib import Path

import pytest

# Every kernel that nbval starts runs this file first.
os.environ["PYTHONSTARTUP"] = str(
    Path(__file__).parent / "tests" / "notebooks" / "drive_widgets.py"
)

# With torch loaded, Python's usual collections of garbage take a tenth of the time.
gc.set_threshold(100_000)

if "PYTEST_XDIST_WORKER" in os.environ:  # each worker has one core
    os.environ["OMP_NUM_THREADS"] = "1"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The assignments are whole workflows, and lesson 8 trains real text models."""
    for item in items:
        if item.path.parent.name == "assignments" or item.path.stem == "08_text":
            item.add_marker(pytest.mark.integration)
