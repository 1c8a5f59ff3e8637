"""The files of Stata, SPSS, SAS and R. Those under samples/ were written by samples/make.R.

The exception is formats.sas7bcat, from ReadStat's C writer: its format SIZE labels 1 to 3 small, medium and large.
"""

import gzip
import io
import random
import sys
from datetime import date, datetime
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from support import by_term, last, refusal

import residql
from residql.tables.foreign import calendars, readstat
from residql.tables.foreign.dataset import moments

SAMPLES = Path(__file__).parent / "samples"
SURVEY = {
    "y": [1.5, 2.25, None, 4.5, 5, 7],
    "town": ["Köln", None, "Ely", "Köln", "Ely", "Ely"],
    "size": ["large", "small", "medium"] * 2,
    "day": [date(2020, 2, 28), date(2020, 2, 29), date(2020, 3, 1), date(2020, 3, 2), date(2020, 3, 3), None],
    "seen": [datetime(2020, *day, 23, 30, 15) for day in ((2, 28), (2, 29), (3, 1), (3, 2), (3, 3), (3, 4))],
    "hours": [10, 20, None, 40, 45, None],
}


def loaded(name, folder=SAMPLES, options=""):
    (result,) = residql.run(f'load "{name}" {options}', files=folder)
    return result.table.to_dict(as_series=False), " ".join(result.notes)


@pytest.mark.parametrize("name", ["survey.dta", "survey.sav", "survey.zsav", "haven.rds"])
def test_labels_dates_and_declared_missing_values(name):
    assert loaded(name)[0] == SURVEY


def test_an_old_stata_file_states_no_encoding():
    assert list(loaded("survey-12.dta", options='with encoding = "utf-8"')[0].values()) == list(SURVEY.values())


@pytest.mark.parametrize("name", ["survey.xpt", "survey.sas7bdat.gz"])
def test_sas_files(name):
    assert loaded(name)[0] == SURVEY | {"size": [3, 1, 2] * 2}


def test_a_sas_catalog_beside_the_data_gives_its_labels(tmp_path):
    for name in ("survey.sas7bdat", "formats.sas7bcat"):
        (tmp_path / name).write_bytes(gzip.decompress((SAMPLES / f"{name}.gz").read_bytes()))
    assert loaded("survey.sas7bdat", tmp_path)[0] == SURVEY


def test_labels_that_are_other_numbers_hide_their_codes(tmp_path):
    labels = {"year": {1: "2001", 2: "2002"}}
    pyreadstat.write_dta(
        pl.DataFrame({"year": [1, 1, 2], "y": [1, 2, 4]}), tmp_path / "d.dta", variable_value_labels=labels
    )
    assert "in quotes" in refusal('fit y ~ 1 on "d.dta" where year != 2001', tmp_path)
    assert last('fit y ~ 1 on "d.dta" where year = "2001"', tmp_path)["n"] == 2


def test_a_portable_file(tmp_path):
    pyreadstat.write_por(pl.DataFrame({"X": [0.5, None], "D": [date(1999, 12, 31), None]}), tmp_path / "d.por")
    assert loaded("d.por", tmp_path)[0] == {"X": [0.5, None], "D": [date(1999, 12, 31), None]}


def test_levels_come_in_the_order_of_their_codes_which_stay_usable():
    session = residql.Session(files=SAMPLES)
    fit = session.run('load "survey.dta"; fit y ~ size')[-1].to_dict()
    means = {"small": (2.25 + 5) / 2, "medium": 7, "large": (1.5 + 4.5) / 2}
    assert list(by_term(fit)) == ["(Intercept)", "size[medium]", "size[large]"]
    assert by_term(fit)["size[large]"] == pytest.approx(means["large"] - means["small"])
    assert session.run('predict at size = "medium"')[0].table["estimate"][0] == pytest.approx(means["medium"])
    for condition, count in (("size = 3", 2), ('size = "large"', 2), ('size >= "medium"', 3), ("size in [1, 3]", 4)):
        assert session.run(f"fit y ~ 1 where {condition}")[0].to_dict()["n"] == count
    slope = np.polyfit([3, 1, 3, 1, 2], [1.5, 2.25, 4.5, 5, 7], 1)[0]
    assert session.run("fit y ~ number(size)")[0].to_dict()["coefficients"][1]["estimate"] == pytest.approx(slope)


@pytest.mark.parametrize(
    ("codes", "labels", "expected", "said"),
    [
        ([1, 2, 3, 4, 5], {1: "Disagree", 5: "Agree"}, [1, 2, 3, 4, 5], "read as numbers"),
        ([30, 41, 52, 89], {89: "89 or older"}, [30, 41, 52, 89], '89 ("89 or older")'),
        ([0, 1, -9, 99], {-9: "Refused", 99: "Don't know"}, [0, 1, None, None], '-9 ("Refused")'),
        ([0, 1, 2, 3], {0: "Under 1", 1: "1", 2: "2", 3: "3"}, [0, 1, 2, 3], "read as numbers"),
        ([1, 2, 3, 4], {1: "a", 2: "b", 3: "c"}, ["a", "b", "c", "4"], "name the levels"),
        ([1, 2, 9], {1: "yes", 2: "no", 9: "Refused"}, ["yes", "no", "Refused"], "name the levels"),
        ([1, 2, 3], {1: "Other", 2: "b", 3: "Other"}, ["Other (1)", "b", "Other (3)"], "name the levels"),
        ([1, 2, 3], {1: "1", 2: "2", 3: "3"}, ["1", "2", "3"], "name the levels"),
        ([1, 2, 3], {1: "1", 2: "2", 3: "10"}, ["1", "2", "10"], ""),
        ([2010, 2011], {2010: "2010", 2011: "2011"}, [2010, 2011], ""),
        ([1, 2], {7: "unused"}, [1, 2], ""),
        (["M", "F", "X"], {"M": "Man", "F": "Woman"}, ["Man", "Woman", "X"], ""),
    ],
)
def test_partly_labelled_variables(tmp_path, codes, labels, expected, said):
    pyreadstat.write_sav(pl.DataFrame({"v": codes}), tmp_path / "d.sav", variable_value_labels={"v": labels})
    columns, notes = loaded("d.sav", tmp_path)
    assert columns == {"v": expected}
    assert said in notes


def test_missing_names_a_label_or_a_code():
    assert loaded("survey.sav", options='with missing = ["small", 3]')[0]["size"] == [None, None, "medium"] * 2


def test_stata_floats_are_the_decimals_that_were_typed(tmp_path):
    pd.DataFrame({"f": np.float32([0.1, 0.2, 0.3])}).to_stata(tmp_path / "d.dta", write_index=False)
    assert loaded("d.dta", tmp_path)[0] == {"f": [0.1, 0.2, 0.3]}


@pytest.mark.parametrize("unit", ["tc", "td", "tw", "tm", "tq", "th"])
def test_every_stata_calendar(tmp_path, unit):
    days = pd.to_datetime(["1948-01-01", "2021-07-02" if unit == "tw" else "2021-07-01", None])
    pd.DataFrame({"t": days}).to_stata(tmp_path / "d.dta", write_index=False, convert_dates={"t": unit})
    assert loaded("d.dta", tmp_path)[0] == {"t": [days[0].date(), days[1].date(), None]}


def test_statas_leap_seconds():
    plain = (datetime(2020, 1, 1) - datetime(1960, 1, 1)).total_seconds()
    assert moments(calendars.stata("%tC")(np.array([plain + 27]) * 1000)) == np.datetime64("2020-01-01")


@pytest.mark.parametrize(("name", "form"), [("survey.dta", "Stata"), ("survey.sav", "SPSS"), ("survey.zsav", "SPSS")])
@pytest.mark.parametrize("cells", [6, 24])
def test_a_file_read_in_batches_loses_no_row(monkeypatch, name, form, cells):
    monkeypatch.setattr(readstat, "BATCH_CELLS", cells)
    dataset, _ = readstat.read(io.BytesIO((SAMPLES / name).read_bytes()), name, form, None)
    assert dict(dataset.variables)["town"].values == SURVEY["town"]


def test_waves_whose_codes_differ_are_joined_by_label(tmp_path):
    for name, labels in (("w1.dta", {1: "no", 2: "yes"}), ("w2.dta", {1: "yes", 2: "no"})):
        pyreadstat.write_dta(pl.DataFrame({"v": [1, 2]}), tmp_path / name, variable_value_labels={"v": labels})
    assert loaded("w*.dta", tmp_path)[0] == {"v": ["no", "yes", "yes", "no"]}


@pytest.mark.parametrize(
    ("name", "options"), [("frame.rds", ""), ("frame-xz.rds", ""), ("workspace.RData", 'with sheet = "r"')]
)
def test_an_r_data_frame(name, options):
    columns, notes = loaded(name, options=options)
    assert columns == {
        "rownames": ["a", "b", "c", "d"],
        "y": [1.5, None, 3, 5],
        "n": [1, 2, None, 4],
        "id": [1, 2, 3, 4],
        "open": [True, None, False, True],
        "town": ["Köln", None, "Zoë", "NA"],
        "cyl": ["8", "4", "6", "4"],
        "day": [date(2020, 2, 28), date(2020, 2, 29), date(2020, 3, 1), None],
        "seen": [datetime(2020, 2, 28, 23, 30, 15)] * 4,
        "wait": [1, 2, 3, 4],
        "z": [-1, -1, 1, 1],
        "many": [None] * 4,
    }
    assert "`wait` in days" in notes


def test_a_factor_keeps_its_order_and_is_never_its_codes():
    assert list(by_term(last('fit id ~ cyl on "frame.rds"', SAMPLES))) == ["(Intercept)", "cyl[6]", "cyl[4]"]
    assert last('fit id ~ 1 on "frame.rds" where cyl > "8"', SAMPLES)["n"] == 3
    assert "compares text with a number" in refusal('fit id ~ 1 on "frame.rds" where cyl = 3', SAMPLES)


def test_r_files_that_hold_no_one_table():
    assert '"r" or "other"' in refusal('load "workspace.RData"', SAMPLES)
    assert "no data frame" in refusal('load "vector.rds"', SAMPLES)
    assert "cannot use" in refusal('fit y ~ many on "frame.rds"', SAMPLES)


def test_an_r_file_names_the_package_that_it_needs(monkeypatch):
    monkeypatch.setitem(sys.modules, "rdata", None)
    assert "pip install rdata" in refusal('load "frame.rds"', SAMPLES)


@pytest.mark.parametrize("name", ["survey.dta", "survey.sav", "survey.zsav", "survey.xpt", "frame.rds"])
def test_a_file_cut_short(tmp_path, name, capfd):
    (tmp_path / name).write_bytes((SAMPLES / name).read_bytes()[:-60])
    assert "could not be read" in refusal(f'load "{name}"', tmp_path)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("name", ["survey.sav", "frame.rds"])
def test_damage_is_refused_or_harmless(tmp_path, name):
    whole, chance = (SAMPLES / name).read_bytes(), random.Random(1)
    whole = gzip.decompress(whole) if name.endswith("rds") else whole
    for _ in range(4):
        damaged = bytearray(whole)
        for at in chance.sample(range(len(whole)), 8):
            damaged[at] = chance.choice([0, 127, 255])
        (tmp_path / name).write_bytes(damaged)
        try:
            assert last(f'load "{name}"', tmp_path)["columns"]
        except residql.ResidqlError as error:
            assert name in error.message


def test_the_reader_imports_nothing_from_the_folder_of_data(tmp_path, monkeypatch):
    (tmp_path / "pyreadstat.py").write_text("raise SystemExit(1)")
    (tmp_path / "d.dta").write_bytes((SAMPLES / "survey.dta").read_bytes())
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend("")
    assert loaded("d.dta", tmp_path)[0] == SURVEY


def test_the_files_guard_holds(tmp_path):
    (tmp_path / "d.dta").symlink_to(SAMPLES / "survey.dta")
    assert "outside the folder" in refusal('load "d.dta"', tmp_path)
    assert "may not use files" in refusal('load "survey.sav"')
