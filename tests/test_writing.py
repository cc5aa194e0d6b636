"""Users' files: none is replaced unasked, and a set is written whole or not at all."""

import errno
import os
from pathlib import Path

import pytest

from teachkit._support import paths


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.is_file() and path.read_bytes()
        for path in folder.rglob("*")
    }


def test_an_existing_file_stops_the_whole_set_unless_told(tmp_path):
    (tmp_path / "marks").write_bytes(b"old")
    files = {tmp_path / "in" / "new": b"1", tmp_path / "marks": b"2"}
    with pytest.raises(FileExistsError, match=r"marks already exists.*--overwrite"):
        paths.write_files(files)
    assert contents(tmp_path) == {"marks": b"old"}
    paths.write_files(files, overwrite=True)
    assert contents(tmp_path) == {"in": False, "in/new": b"1", "marks": b"2"}


@pytest.mark.parametrize("fault", [OSError(errno.ENOSPC, "full"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("step", "count"),
    [*(("fsync", n) for n in range(3)), *(("replace", n) for n in range(5))],
)
def test_a_failure_at_any_step_leaves_the_old_set(
    tmp_path, monkeypatch, fault, step, count
):
    def failing(*arguments):
        if next(calls) == count:
            raise fault
        return real(*arguments)

    paths.write_files({tmp_path / "a": b"old a", tmp_path / "c": b"old c"})
    before, calls, real = contents(tmp_path), iter(range(99)), getattr(os, step)
    monkeypatch.setattr(os, step, failing)
    with pytest.raises(type(fault)):
        paths.write_files(
            {tmp_path / name: b"new" for name in ("a", "x/y/b", "c")}, overwrite=True
        )
    assert contents(tmp_path) == before


def test_a_folder_is_free_until_it_holds_a_file(tmp_path):
    paths.check_folder(tmp_path / "new" / "site")
    assert not contents(tmp_path)
    (tmp_path / "assets").mkdir()
    (tmp_path / "assets" / ".left-by-a-crash.partial").touch()
    paths.check_folder(tmp_path)
    (tmp_path / "assets" / "page.html").touch()
    with pytest.raises(FileExistsError, match=r"page\.html"):
        paths.check_folder(tmp_path)
    paths.check_folder(tmp_path, overwrite=True)


def test_a_denied_folder_is_tried_once(tmp_path, monkeypatch):
    def denied(*_, **__):
        tries.append(1)
        raise PermissionError(errno.EACCES, "Permission denied")

    tries = []
    monkeypatch.setattr(Path, "touch", denied)
    with pytest.raises(OSError, match=r"cannot write in .*Permission denied"):
        paths.check_writable(tmp_path / "model")
    assert tries == [1]
