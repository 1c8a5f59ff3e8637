"""The cache and the history are used only where they are private."""

import os

import pytest

from residql.shell.private import cache_folder, history_file


@pytest.fixture
def home(tmp_path, monkeypatch):
    for variable in ("XDG_CACHE_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path))
    return tmp_path.resolve()


def test_new_places_are_private(home):
    assert cache_folder() == home / "residql"
    assert history_file().stat().st_mode & 0o777 == 0o600


def test_a_folder_that_others_may_enter_is_not_used(home):
    (home / "residql").mkdir()
    (home / "residql").chmod(0o755)
    assert (cache_folder(), history_file()) == (None, None)


def test_another_users_folder_is_not_used(home, monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: home.stat().st_uid + 1)
    assert (cache_folder(), history_file()) == (None, None)


def test_a_link_is_not_followed(home):
    (home / "elsewhere").mkdir(0o700)
    (home / "residql").symlink_to(home / "elsewhere")
    assert (cache_folder(), history_file()) == (None, None)


def test_a_link_inside_is_not_followed(home):
    (cache_folder() / "history").symlink_to(home / "elsewhere")
    assert (cache_folder(), history_file()) == (None, None)


def test_a_cache_that_others_could_swap_is_not_used(home):
    home.chmod(0o777)
    assert cache_folder() is None


def test_a_place_that_cannot_be_made_is_done_without(home):
    (home / "residql").write_text("")
    assert (cache_folder(), history_file()) == (None, None)
