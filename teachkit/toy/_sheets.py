"""What the dashboard's upload still imports. It goes when that keeps the bytes."""

from teachkit.toy.points import MAX_MEGABYTES, MAX_ROWS, column_names

__all__ = ["MAX_MEGABYTES", "MAX_ROWS", "Sheet", "read_sheet"]


class Sheet(bytes):
    @property
    def cells(self) -> list[str]:
        return column_names(self)


read_sheet = Sheet
