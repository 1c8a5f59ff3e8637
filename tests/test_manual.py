"""Runs every example in the README, the docs and scripts/."""

import re
import shutil
import warnings
from pathlib import Path

import pytest

import residql
from residql.errors import InternalError

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SCRIPTS = sorted((ROOT / "scripts").glob("*.rq"))
FENCE = re.compile(r"^```([\w ]*)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def words(text):
    return " ".join(text.split())


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copy(ROOT / "residql/tables/data/lemonade.csv", tmp_path / "sales.csv")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_examples_run_and_print_what_it_shows(page, folder):
    """A `text` fence straight after an `rq` fence is its output, in which a line of `...` stands for a cut."""
    session, names, printed, end = residql.Session(files=folder), {}, None, 0
    for fence in FENCE.finditer(page.read_text(encoding="utf-8")):
        (language, body), between, end = fence.groups(), fence.string[end : fence.start()], fence.end()
        if language == "text" and printed is not None and between.isspace():
            for passage in re.split(r"^\s*\.\.\.$", body, flags=re.MULTILINE):
                assert words(passage) in printed
        printed = None
        if language == "rq":
            results = session.run(body)
            assert not results[-1].failed, body
            printed = words(" ".join(result.text() for result in results))
        elif language == "rq error":
            with pytest.raises(residql.ResidqlError) as caught:
                session.run(body)
            assert not isinstance(caught.value, InternalError)
        elif language == "python":
            with warnings.catch_warnings():
                warnings.simplefilter("error")
                exec(body, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_page_s_links_lead_somewhere(page):
    prose = re.sub(r"`[^`\n]*`", "", FENCE.sub("", page.read_text(encoding="utf-8")))
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text(encoding="utf-8")
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.name)
def test_a_worked_example_ends_in_expectations_that_hold(script, folder):
    text = script.read_text(encoding="utf-8")
    for earlier in re.findall(r"^# Run (\S+) first", text, re.MULTILINE):
        residql.run((script.parent / earlier).read_text(encoding="utf-8"), files=folder)
    results = residql.run(text, files=folder)
    assert results[-1].kind == "expect"
    assert not results[-1].failed, results[-1].text()
    assert all(result.text() for result in results)
