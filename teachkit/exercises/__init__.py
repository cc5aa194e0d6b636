"""Checks for the lessons' exercises."""

from teachkit.exercises.checking import Feedback, check

__all__ = ["Feedback", "check"]
