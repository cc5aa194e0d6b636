"""Moved to papers/."""
