"""Separators, line ends and whatever stands around the table. Expected values are those written into the file."""

import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import last, refusal

import residql

TOWNS = ["Ash", "Bay", "Cove", "Dale", "Elm", "Fen", "Glen", "Holt", "Isle", "Jura", "Kirk", "Lea"]
CLEAN = {"town": TOWNS, "n": [3, 14, 15, 92, 65, 35, 89, 79, 32, 38, 46, 26], "y": [k * 1.25 + 0.5 for k in range(12)]}
HEAD = "town,n,y\n"
ROWS = [f"{town},{n},{y}\n" for town, n, y in zip(*CLEAN.values(), strict=True)]
BODY = "".join(ROWS)
TEXT = HEAD + BODY

SAME = {
    "semicolons": (TEXT.replace(",", ";"), "semicolons"),
    "tabs": (TEXT.replace(",", "\t"), "tabs"),
    "bars": (TEXT.replace(",", "|"), "bars"),
    "aligned with spaces": ("  " + TEXT.replace(",", "    ").replace("\n", "\n  "), "spaces"),
    "decimal commas": (TEXT.replace(",", ";").replace(".", ","), "decimal comma"),
    "CRLF": (TEXT.replace("\n", "\r\n"), ""),
    "CR": (TEXT.replace("\n", "\r"), ""),
    "doubled CR": (TEXT.replace("\n", "\r\r\n"), "empty rows"),
    "no last line end": (TEXT.rstrip(), ""),
    "byte order mark": ("\ufeff" + TEXT, ""),
    "spaces round cells": (TEXT.replace(",", " , "), ""),
    "spaces before quotes": ('"' + TEXT.replace(",", '", "').replace("\n", '"\n"')[:-1], ""),
    "sep line": ("sep=;\n" + TEXT.replace(",", ";"), "semicolons"),
    "title": ("Takings, by town\n\n" + TEXT, "names on line 3"),
    "padded title": ("Takings,,\n,,\n" + TEXT, "Takings"),
    "title as wide as the table": ("Takings, by town, in May\n\n" + TEXT, "names on line 3"),
    "export notes": ("# Exported: 2024-01-02\n# Rows: 12\n" + TEXT, "Skipped 2 lines"),
    "keys and values": ("Exported,2024-01-02\nRows,12\nUser,ann\n\n" + TEXT, "Skipped 3 lines"),
    "group names": ("Place,Figures,\n" + TEXT, "line 2"),
    "repeated group names": ("Place,Figures,Figures\n" + TEXT, "line 2"),
    "merged cells": ("town,Figures,\n,n,y\n" + BODY, "line 2"),
    "units": (HEAD + ",persons,(kg)\n" + BODY, "describes the columns"),
    "dashes for units": (HEAD + ",-,-\n" + BODY, "describes the columns"),
    "empty rows": (HEAD + "\n" + "".join(ROWS[:7]) + ",,\n  \n" + "".join(ROWS[7:]) + "\n,,\n", "3 empty rows"),
    "empty columns": ("," + TEXT.replace("\n", ",,\n,")[:-1], ""),
    "separator after the data only": (HEAD + BODY.replace("\n", ",\n"), ""),
    "totals": (TEXT + "Total,534,88.5\n", "row of totals"),
    "totals with no label": (TEXT + ",534,88.5\n", "row of totals"),
    "totals under any name": (TEXT + "All towns,534,88.5\n", "row of totals"),
    "totals, means and a source": (TEXT + "\nTotal,534,88.5\nMean,44.5,7.375\n\nSource: ONS, 2024\n", "Source"),
    "count of rows": (TEXT + "(12 rows)\n", "a note"),
    "code fence": ("```csv\n" + TEXT + "```\n", "a note"),
    "numpy's header": ("# " + TEXT, ""),
    "gzip": (gzip.compress(TEXT.encode()), ""),
}


@pytest.mark.parametrize("kind", SAME)
def test_an_ordinary_file_reads_as_the_clean_one_and_says_how(load, kind):
    content, said = SAME[kind]
    loaded = load(content)
    assert loaded.columns == CLEAN
    assert said in loaded.notes


def test_a_clean_file_needs_no_notes(tmp_path):
    (tmp_path / "d.csv").write_text(TEXT)
    assert residql.run('load "d.csv"', files=tmp_path)[0].notes == []


def test_both_ends_of_a_long_file_are_judged(tmp_path):
    rows = "".join(f"t{k},{k % 7},{k}.5\n" for k in range(20_000))
    (tmp_path / "d.csv").write_text(f"Report\n\n{HEAD}{rows}Total,59997,200000000\n\nSource: us\n")
    assert residql.run('load "d.csv"', files=tmp_path)[0].table["y"].to_list() == [k + 0.5 for k in range(20_000)]


@pytest.mark.parametrize("last", ["Total,40,7.5", "Average,12,3.5", "Mere,,", "Mere,NA,NA"])
def test_a_last_row_that_is_data_is_kept(load, last):
    assert load(f"{TEXT}{last}\n").columns["town"] == [*TOWNS, last.partition(",")[0]]


@pytest.mark.parametrize("first", ["Mere,NA,NA", "Mere,,", "Mere,?,?", "Mere,few,2.5"])
def test_a_first_row_with_gaps_is_not_taken_for_names_or_units(load, first):
    assert load(f"{HEAD}{first}\n{BODY}").columns["town"] == ["Mere", *TOWNS]


def test_a_subtotal_among_the_rows_is_pointed_out(load):
    assert '"Subtotal" in row 4' in load(HEAD + "".join(ROWS[:3]) + "Subtotal,32,5.25\n" + "".join(ROWS[3:])).notes


def test_a_file_without_names_asks(load):
    with pytest.raises(residql.ResidqlError, match=r"line 1 .* looks like data.*header = false"):
        load(BODY)
    assert load(BODY, "header = false").columns["column_2"] == CLEAN["n"]


def test_two_rows_that_could_be_names_ask(load):
    text = "place,count,takings\n" + TEXT
    with pytest.raises(residql.ResidqlError, match=r"either line 1 or line 2.*header = 2"):
        load(text)
    assert load(text, "header = 2").columns == CLEAN
    assert load(text, "header = 1").columns["count"] == CLEAN["n"]


def test_years_can_be_names(load):
    assert load("town,2023,2024\n" + BODY).columns["2023"] == CLEAN["n"]


def test_repeated_names_are_told_apart_and_reported(load):
    loaded = load("town,y,y\n" + BODY)
    assert (loaded.columns["y"], loaded.columns["y_2"]) == (CLEAN["n"], CLEAN["y"])
    assert "`y` is repeated" in loaded.notes
    assert list(load(",2023,2024\ntown,y,y\n" + BODY).columns) == ["town", "2023 y", "2024 y"]


def test_row_names_without_a_heading(load):
    assert load("n y\n" + BODY.replace(",", " ")).columns == {"column_1": TOWNS, "n": CLEAN["n"], "y": CLEAN["y"]}
    assert load(",n,y\n" + BODY).columns["column_1"] == TOWNS


def test_names_are_never_patterns_or_signs_of_compression(load):
    assert load("x^2,^a$,*\n" + BODY).columns == dict(zip(["x^2", "^a$", "*"], CLEAN.values(), strict=True))


def test_one_column(load):
    assert load("y\n1,5\n2,25\n\n3\n").columns == {"y": [1.5, 2.25, None, 3]}
    assert load("home town\nSt Ives\nLa Paz\n").columns == {"home town": ["St Ives", "La Paz"]}


def test_a_long_row_is_refused_by_its_line(load):
    with pytest.raises(residql.ResidqlError, match=r"line 14 .* has 4 cells, but the table has 3 columns"):
        load(TEXT + "Mere,1,234,5.5\n" + BODY)


def test_a_short_row_is_reported(load):
    loaded = load(TEXT + '"Mere, Old",5\n' + BODY)
    assert "row 13 has fewer cells" in loaded.notes
    assert loaded.columns["y"][12] is None
    assert "fewer" not in load(TEXT + '"Mere, Old",5,\n' + BODY).notes


def test_inch_marks_are_text_and_swallow_no_rows(load):
    assert load(TEXT.replace("Bay", 'Bay 5"').replace("Kirk", 'Kirk 6" x')).columns["n"] == CLEAN["n"]


@pytest.mark.parametrize("text", [TEXT.replace("Fen", '"Fen'), TEXT.replace("Fen", '"Fen').replace("Isle", '"Isle"')])
def test_a_quote_that_never_closes_is_refused_by_its_line(load, text):
    with pytest.raises(residql.ResidqlError, match="quote that opens on line 7"):
        load(text)


def test_parts_are_not_cut_within_a_quoted_cell_that_looks_like_rows(load):
    loaded = load(f'{TEXT}"{BODY * 3}",1,2.5\n{BODY}')
    assert loaded.columns["n"] == [*CLEAN["n"], 1, *CLEAN["n"]]
    assert loaded.columns["town"][12] == (BODY * 3).strip()


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-le"])
def test_other_encodings_are_named_and_never_guessed(load, encoding):
    content = TEXT.replace("Lea", "Léa").encode(encoding)
    with pytest.raises(residql.ResidqlError, match=r"not UTF-8.*encoding"):
        load(content)
    assert load(content, f'encoding = "{encoding}"').columns["town"][-1] == "Léa"


def test_a_bad_byte_far_from_either_end_names_the_option(tmp_path):
    (tmp_path / "d.csv").write_bytes((TEXT + BODY * 600 + "Léa,1,2\n" + BODY * 600).encode("cp1252"))
    assert "encoding" in refusal('load "d.csv"', tmp_path)


@pytest.mark.parametrize("content", [b"", b"\n \n", b",,\n,,\n", b"\xef\xbb\xbf"])
def test_an_empty_file(load, content):
    with pytest.raises(residql.ResidqlError, match="is empty"):
        load(content)


def test_a_cut_off_archive(load):
    with pytest.raises(residql.ResidqlError, match="could not be read"):
        load(gzip.compress(TEXT.encode())[:-20], name="d.csv.gz")


@given(
    st.lists(st.tuples(st.text('ab ,;"\n\t|', max_size=6), st.integers(-999, 999)), min_size=3, max_size=30),
    st.sampled_from(",;\t|"),
    st.sampled_from(["\n", "\r\n"]),
)
def test_what_a_csv_writer_writes_is_read_back(tmp_path_factory, rows, separator, line_end):
    text, folder = io.StringIO(), tmp_path_factory.mktemp("written")
    rows = [(f"<{word}>", number, position + 0.5) for position, (word, number) in enumerate(rows)]
    csv.writer(text, delimiter=separator, lineterminator=line_end).writerows([("word", "n", "y"), *rows])
    (folder / "d.csv").write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("residql.tables.reading.delimited.PART_ROWS", 4)
        patch.setenv("RESIDQL_STREAM_ABOVE", "0")
        assert residql.run('load "d.csv"', files=folder)[0].table.rows() == rows


@pytest.mark.parametrize("heading", ['""', "", "Unnamed: 0"])
def test_saved_row_names_are_no_predictor(tmp_path, heading):
    (tmp_path / "d.csv").write_text(f"{heading},x,y\n0,1,2.5\n1,4,3.1\n2,2,2.2\n3,8,6.3\n4,5,4.4\n")
    fit = last('fit y ~ . on "d.csv"', tmp_path)
    assert fit["formula"] == "y ~ x"
    assert "is the index" in " ".join(fit["notes"])
