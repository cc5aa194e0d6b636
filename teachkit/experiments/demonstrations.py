"""Moved to teachkit/demonstrations.py."""

from teachkit.demonstrations import attack_photograph

__all__ = ["attack_photograph"]
