"""Moved to _support/style.py."""

from teachkit._support.style import *  # noqa: F403
