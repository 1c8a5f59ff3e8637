import errno
import os
import stat

import pytest

from residql import ResidqlError
from residql.tables.atomic import written_whole


def test_the_old_file_stands_until_the_new_one_is_whole(tmp_path):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    with written_whole(path) as file:
        file.write(b"new")
        file.flush()
        assert path.read_bytes() == b"old"
    assert path.read_bytes() == b"new"
    assert os.listdir(tmp_path) == ["out.csv"]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), ResidqlError("no"), ValueError()])
def test_a_failure_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    path = tmp_path / "out.csv"
    path.write_bytes(b"old")
    with pytest.raises(type(failure)), written_whole(path) as file:
        file.write(b"half")
        raise failure
    assert path.read_bytes() == b"old"
    assert os.listdir(tmp_path) == ["out.csv"]


def test_a_full_disk_is_named(tmp_path):
    with pytest.raises(ResidqlError, match=r"no space left.*free some space"), written_whole(tmp_path / "out.csv"):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert os.listdir(tmp_path) == []


@pytest.mark.parametrize(
    ("name", "said"),
    [("gone/out.csv", 'no folder "gone"'), ("folder.csv", "is a folder"), ("x" * 300 + ".csv", "too long")],
)
def test_a_place_that_cannot_hold_a_file_is_refused(tmp_path, name, said):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(ResidqlError, match=said), written_whole(tmp_path / name):
        pass
    assert os.listdir(tmp_path) == ["folder.csv"]


def test_a_new_file_has_the_usual_permissions_and_a_replaced_one_keeps_its_own(tmp_path):
    usual, new, private = (tmp_path / name for name in ("usual", "new", "private"))
    usual.touch()
    private.touch(0o600)
    for path in (new, private):
        with written_whole(path) as file:
            file.write(b"x")
    assert new.stat().st_mode == usual.stat().st_mode
    assert stat.S_IMODE(private.stat().st_mode) == 0o600
