"""Loaded by each test kernel.

After a cell, it moves every new control to both ends and presses every button.

nbval fails the cell if a callback raises. The controls stay moved, as a student would
leave them.
"""

import gc

import ipywidgets
from IPython import get_ipython


def _watch():
    new = []
    ipywidgets.Widget.on_widget_constructed(new.append)

    def drive(_):
        while new:
            widget = new.pop()
            if isinstance(widget, ipywidgets.Button):
                widget.click()
            elif hasattr(widget, "options"):
                widget.index = 0
                widget.index = len(widget.options) - 1
            elif hasattr(widget, "max"):
                widget.value = widget.min
                widget.value = widget.max

    get_ipython().events.register("post_run_cell", drive)


gc.set_threshold(100_000)  # as in conftest.py
_watch()
