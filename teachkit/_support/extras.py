"""Optional dependencies."""

import importlib.util


def missing(module: str, extra: str, who_needs: str) -> str | None:
    """What to tell a user who lacks that extra's module, or None if it is there."""
    return None if importlib.util.find_spec(module) else advice(extra, who_needs)


def advice(extra: str, who_needs: str) -> str:
    return (
        f'{who_needs} the extra "{extra}". In the checkout, run `make prepare` or '
        f'pip install -e ".[{extra}]". Without a checkout, repeat your pip install '
        "with teachkit[all]"
    )
