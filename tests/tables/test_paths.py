import os
import threading

import pytest
from support import last, refusal

from residql.errors import ResidqlError
from residql.tables.paths import Files


@pytest.fixture
def home(tmp_path):
    for name in ("home/d1.csv", "home/d[1].csv", "home/sub/e.csv", "home/.hidden.csv", "away/secret.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("x\n1\n")
    return (tmp_path / "home").resolve()


def names(files, typed):
    return [path.name for path in files.matching(typed)]


def test_the_literal_name_comes_before_a_glob(home):
    assert names(Files(home), "d[1].csv") == ["d[1].csv"]
    assert names(Files(home), "d[0-9].csv") == ["d1.csv"]
    assert names(Files(home), "**/*.csv") == ["d1.csv", "d[1].csv", "e.csv"]
    assert names(Files(home), "sub/../d1.csv") == names(Files(home), str(home / "d1.csv")) == ["d1.csv"]


@pytest.mark.parametrize(
    "typed",
    [
        "../away/{}.csv",
        "{away}/{}.csv",
        "door/{}.csv",
        "../*/{}.csv",
        "d*/{}.csv",
        "s*/../../away/{}.csv",
        "../{}/../home/d1.csv",
    ],
)
def test_nothing_outside_is_read_or_revealed(home, typed):
    (home / "door").symlink_to(home.parent / "away")

    def answer(name):
        with pytest.raises(ResidqlError) as caught:
            Files(home).matching(typed.format(name, away=home.parent / "away"))
        return str(caught.value).replace(f"/{name}", "/NAME")

    assert answer("secret") == answer("secrets")
    assert "did you mean" not in answer("secrets")


def test_a_glob_that_matches_a_link_to_the_outside_is_refused(home):
    (home / "link.csv").symlink_to(home.parent / "away/secret.csv")
    assert "outside" in refusal('load "*.csv"', home)
    assert "secret.csv" in names(Files(home, confined=False), "*.csv")


def test_a_tilde_is_the_users_folder_only_when_unconfined(home, monkeypatch):
    monkeypatch.setenv("HOME", str(home.parent / "away"))
    assert names(Files(home, confined=False), "~/secret.csv") == ["secret.csv"]
    assert "no file" in refusal('load "~/secret.csv"', home)


def test_a_pipe_is_read_only_when_unconfined(home):
    os.mkfifo(home / "pipe")
    assert "pipe or a device" in refusal('load "pipe"', home)
    threading.Thread(target=(home / "pipe").write_text, args=["x\n1\n2\n"], daemon=True).start()
    assert last('load "pipe"', Files(home, confined=False))["n"] == 2


@pytest.mark.parametrize("confined", [True, False])
def test_a_url_is_refused(home, confined):
    assert "is a URL" in refusal(f'load "file://{home}/d1.csv"', Files(home, confined))


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("d2.csv", '"d1.csv"?'),
        ("sub", "is a folder"),
        ("z*.csv", "no file matches"),
        ("", "not the name"),
        ("n" * 5000, "no file"),
        ("d1.csv/x", "no file"),
    ],
    ids=range(6),
)
def test_a_path_that_leads_nowhere(home, typed, words):
    assert words in refusal(f'load "{typed}"', home)


def test_no_file_is_touched_without_a_folder():
    assert "may not use files" in refusal('load "d.csv"')
