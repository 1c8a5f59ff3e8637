"""Made-up figures, laid out as surveys, statistics offices, loggers and banks export them."""

import re

import pytest
from support import refusal

import residql

N = 20
X = [k * 7 % 23 + 3 for k in range(N)]
Y = [k * 11 % 17 * 1.25 + 0.5 for k in range(N)]


def rows(form, count=N):
    """`c` is y with a decimal comma."""
    figures = ((k, X[k % N], Y[k % N]) for k in range(count))
    return "".join(
        form.format(k=k, d=k % 16 + 13, x=x, y=y, c=str(y).replace(".", ","), t=f"T{k}") + "\n" for k, x, y in figures
    )


def edited(text, **changes):
    for old, new in changes.items():
        text = re.sub(rf"\b{old}\b", new, text)
    return text


PLAIN = "id,x,y\n" + rows("{t},{x},{y}")
MONTHLY = "period,x,y\n" + rows("2020{d},{x},{y}")
YEARLY = "2020,11.5,15.25\n2021,-24.5,-19.75\n"
IMPORT_IDS = ",".join(f'"{{""ImportId"":""{key}"",""timeZone"":""UTC""}}"' for key in "abcde") + "\n"
SURVEY = rows("2024-02-{d} 10:00:00,R_{k}x,Agree,{x},{y}")
PROSE = "".join(f"Channel {k}, probe in the soil, calibrated in May\n" for k in range(70))

# Each holds X and Y under these names.
EXPORTS = {
    "Qualtrics": (
        'StartDate,ResponseId,Q1,Q2,Q3_1\nStart Date,Response ID,"Do you agree,\nor not?",Age?,Hours - Sleep\n'
        + IMPORT_IDS
        + SURVEY,
        "Q2",
        "Q3_1",
    ),
    "Qualtrics, legacy": (
        "V1,V2,Q1,Q2,Q3\nStartDate,ResponseID,Do you agree?,How old are you?,Hours slept\n" + SURVEY,
        "Q2",
        "Q3",
    ),
    "Qualtrics, short labels": (
        "StartDate,ResponseId,Q1,Q2,Q3\nStart Date,Response ID,View,Age,Sleep\n" + IMPORT_IDS + SURVEY,
        "Q2",
        "Q3",
    ),
    "Qualtrics, named questions": (
        "start,id,view,age,sleep\nStart,ID,View,Age,Sleep\n" + IMPORT_IDS + SURVEY,
        "age",
        "sleep",
    ),
    "Qualtrics, one figure": ("a,b,c,d,x\nA?,B?,C?,D?,Age?\n" + IMPORT_IDS + rows("u,v,w,{t},{x}"), "x", None),
    "settings above two columns": (rows("Key {k},{x}", 9) + "x,y\n" + rows("{x},{y}"), "x", "y"),
    "labels above codes": (
        "Time of start,Respondent,Do you agree?,Age in years,Hours of sleep\nt,id,q1,q2,q3\n" + SURVEY,
        "q2",
        "q3",
    ),
    "names, labels and types": (
        "id,x,y\nName of town,Number of shops,Takings a day\ntext,integer,decimal\n" + rows("{t},{x},{y}"),
        "x",
        "y",
    ),
    "SurveyMonkey": (
        "Start Date,Respondent ID,Agree?,Age?,Sleep?\n,,Response,Open-Ended Response,Open-Ended Response\n" + SURVEY,
        "Age?",
        "Sleep?",
    ),
    "SurveyMonkey's grid": (
        "Respondent ID,Start Date,Age?,Rate these,\n,,Open-Ended Response,Price,Taste\n"
        + rows("11{k},2024-02-{d},{x},{k},{y}"),
        "Age?",
        "Taste",
    ),
    "World Bank": (
        '\ufeff"Data Source","Indicators",\n\n"Last Updated Date","2024-06-28",\n\n'
        '"Country Name","Country Code","1960","1961","1962","1963",\n' + rows('"{t}, Rep.","{t}","","","{x}","{y}",'),
        "1962",
        "1963",
    ),
    "DataBank": (
        "Country,Series,2019 [YR2019],2020 [YR2020],2021 [YR2021]\n"
        + rows("{t},GDP,..,{x},{y}")
        + ",,,,\n,,,,\nData from database: Indicators,,,,\nLast Updated: 06/28/2024,,,,\n",
        "2020 [YR2020]",
        "2021 [YR2021]",
    ),
    "Eurostat": (
        "freq,unit,geo\\TIME_PERIOD\t2018 \t2019 \t2020 \n" + rows("A,PC,{t}\t: \t{x} \t{y} "),
        "2019",
        "2020",
    ),
    "Eurostat's sheet": (
        "Data extracted on 01/02/2024,,,\nDataset:,Prices,,\n,,,\nTIME,2018,2019,2020\nGEO (Labels),,,\n"
        + rows("{t},:,{x},{y}")
        + ",,,\nSpecial value,,,\n:,not available,,\nAvailable flags:,,,\np,provisional,,\n",
        "2019",
        "2020",
    ),
    "years, falling": (
        "Title\ntown,2024,2022,2020\n" + rows("{t},{k},{x},{y}").replace("T0,0", "T0,n.a."),
        "2022",
        "2020",
    ),
    "years and a total": ("town,2023,2024,Total\n" + rows("{t},{x},{y},{k}"), "2023", "2024"),
    "years below a group": ("Town,Takings,\n,2023,2024\n" + rows("{t},{x},{y}"), "2023", "2024"),
    "years above figures like years": ("town,2021,2022,2023,2024\n" + rows("{t},20{d},19{d},{x},{y}"), "2023", "2024"),
    "dates as names": ("State,Lat,1/22/20,1/23/20\n" + rows("{t},4{k}.5,{x},{y}"), "1/22/20", "1/23/20"),
    "months as names": ("town,2024-01,2024-02\n" + rows("{t},{x},{y}"), "2024-01", "2024-02"),
    "commas in a TSV": ("name\tx\ty\n" + rows("Ash, {t}, Kent\t{x}\t{y}"), "x", "y"),
    "commas in a TSV's names too": ("name, first, last\tx\ty\n" + rows("Ash, {t}, Kent\t{x}\t{y}"), "x", "y"),
    "lists in a TSV": ("x\tlist (a,b,c)\ty\n" + rows("{x}\t1,{k},3\t{y}"), "x", "y"),
    "semicolons in a CSV": ("tags,x,y\n" + rows("a;b;{t};d,{x},{y}"), "x", "y"),
    "logger": (PROSE + "Zeit;x;y\n" + rows("{d}.03.2024 10:00;{x},0;{c}"), "x", "y"),
    "logger, very long preamble": (PROSE * 15 + "\nZeit\tx\ty\n" + rows("{d}.03.2024 10:00\t{x},0\t{c}"), "x", "y"),
    "logger's settings": (rows("Setting {k};{c}", 90) + "Zeit;x;y\n;°C;%\n" + rows("10:{d}:00;{x};{c}"), "x", "y"),
    "logger's padded settings": (rows("Setting {k};{c};", 90) + ";;\nZeit;x;y\n" + rows("10:{d}:00;{x};{c}"), "x", "y"),
    "logger's keys": (rows("Gain {k}: {c}", 90) + "[Data]\nx;y\n" + rows("{x};{c}"), "x", "y"),
    "logger's channels": (
        "Model;L5\nChannel;Low;High\nA;0;10\nB;0;5\n\nZeit;x;y\n" + rows("10:{d}:00;{x};{c}"),
        "x",
        "y",
    ),
    "LabVIEW": (
        "LabVIEW Measurement\t\nWriter_Version\t2\nDecimal_Separator\t,\n***End_of_Header***\t\n\t\nChannels\t2\t\n"
        "Samples\t20\t20\nDelta_X\t0,1\t0,1\n***End_of_Header***\t\t\nX_Value\tx\ty\tComment\n"
        + rows("0,{k}\t{x}\t{c}"),
        "x",
        "y",
    ),
    "HOBO": (
        '"Plot Title: 2045"\n"#","Date Time, GMT-05:00","Temp, °F","RH, %","Stopped"\n'
        + rows("{k},03/{d}/24 01:00:00 PM,{x},{y},"),
        "Temp, °F",
        "RH, %",
    ),
    "Campbell": (
        '"TOA5","Field","CR1000","1234","CR1000.Std.32","CPU:met.CR1","5678","Hourly"\n'
        '"TIMESTAMP","RECORD","AirT","RH"\n'
        '"TS","RN","Deg C","%"\n"","","Avg","Smp"\n' + rows('"2024-03-{d} 10:00:00",{k},{x},{y}'),
        "AirT",
        "RH",
    ),
    "Campbell, eight columns": (
        '"TOA5","Field","CR1000","1234","CR1000.Std.32","CPU:met.CR1","5678","Hourly"\n'
        '"TIMESTAMP","RECORD","AirT","RH","a","b","c","d"\n'
        '"TS","RN","Deg C","%","Volts","mV","meters/second","degrees"\n"","","Avg","Smp","Min","Avg","WVc","WVc"\n'
        + rows('"2024-03-{d} 10:00:00",{k},{x},{y},1,2,3,4'),
        "AirT",
        "RH",
    ),
    "USGS": (
        "# Provisional, subject to revision\n#\n# site\tname\n#\nagency\tdatetime\tx\ty\n5s\t20d\t14n\t14n\n"
        + rows("USGS\t2024-03-{d}\t{x}\t{y}"),
        "x",
        "y",
    ),
    "comments above spaced data": (
        '# Free to use, with credit; see the "notes\n#\n' * 40 + "year x y\n" + rows(" 19{d}  {x:4}  {y:7}"),
        "x",
        "y",
    ),
    "names in a comment": (
        "# Monthly means at the station\n#\n#  year   x   y\n# -----\n" + rows(" 19{d}  {x:4}  {y:7}"),
        "x",
        "y",
    ),
    "buoy": ("#YY  MM WDIR WSPD\n#yr  mo degT m/s\n" + rows("2024 03 {x:4} {y:5}"), "WDIR", "WSPD"),
    "percent comments": (
        "% Made by a script, v2\n% year, x, y are below\n\nyear  x  y\n" + rows("19{d} {x} {y}"),
        "x",
        "y",
    ),
    "comments among the rows": (
        "# run 1\nt x y\n"
        + rows("{k} {x} {y}").replace("\n9 ", "\n# the probe was moved here\n9 ")
        + "# end of run 1\n",
        "x",
        "y",
    ),
    "prose above spaced data": (
        "Station in the hills\nLocation 4509E 2072N, Lat 51.761, 63 metres amsl\nData that is missing is marked.\n"
        "   yyyy  mm   tmax    rain\n              degC      mm\n" + rows("   19{d}   1   {x}   {y}"),
        "tmax",
        "rain",
    ),
    "rows that start with #": ("colour,x,y\n" + rows("#ff{d}0a,{x},{y}"), "x", "y"),
    "bank": (
        "Description,,Summary Amt.\nBeginning balance,,100.00\nTotal credits,,50.00\nEnding balance,,150.00\n\n"
        "Date,Description,Amount,Balance\n" + rows('03/{d}/2024,"SHOP, {t}",{x},{y}'),
        "Amount",
        "Balance",
    ),
    "German bank": (
        '"Konto:";"DE12 3456";\n"Von:";"01.03.2024";\n"Kontostand:";"1.234,56 EUR";\n\n"Tag";"Text";"x";"y";\n'
        + rows('"{d}.03.2024";"Laden, {t}";"{x}";"{c}";'),
        "x",
        "y",
    ),
    "notes in several cells": (PLAIN + "\nNote,figures are provisional,see annex\nSource,ONS,2024\n", "x", "y"),
    "notes straight below": (PLAIN + "Notes:,x counts shops,y is in pounds\na,estimated,\n", "x", "y"),
    "notes with commas": (
        PLAIN + "\nFigures for Ash, Bay, Cove and Dale, in 2020, are rounded, and may not sum.\n",
        "x",
        "y",
    ),
    "numbered notes": (PLAIN + ",,\n1,Counted in May,\n2,Before tax,\n", "x", "y"),
    "notes and a date": (PLAIN + "\nPrepared by,A. Clerk,Finance\nDate,2024-03-01,\n", "x", "y"),
    "many notes": (PLAIN + "\nFootnotes\n" + rows("{t},This figure was revised later,", 60), "x", "y"),
    "notes below spaced data": (PLAIN.replace(",", "  ") + "\nSource: the survey of 2024, table 3\n", "x", "y"),
    "inch marks": (edited(PLAIN, T2='pipe 5"', T7='pipe 6" wide', T9='2" x 4"'), "x", "y"),
    "inch marks, last column": (edited("x,y,id\n" + rows("{x},{y},{t}"), T2='5"', T7='6"'), "x", "y"),
    "inch marks in every row": ("x\tsize\ty\n" + rows('{x}\t{k}" nail\t{y}'), "x", "y"),
    "inch marks among quoted cells": (edited(PLAIN, T2='5" nail', T4='"a, b"', T7='6" nail'), "x", "y"),
    "a stray quote and an inch mark": (edited(PLAIN, T2='"Big one', T7='pipe 6"'), "x", "y"),
    "two stray quotes": (edited("x,y,id\n" + rows("{x},{y},{t}"), T2='"good', T3='bad"'), "x", "y"),
    "ditto marks": (edited("x,id,y\n" + rows("{x},{t},{y}"), T2='"', T3='"', T9='"'), "x", "y"),
    "a very long cell": (edited(PLAIN, T1='"' + "word, " * 30_000 + '"', T5='5"'), "x", "y"),
    "a very long cell of lines": (edited(PLAIN, T1='"' + "some words\n" * 30_000 + '"'), "x", "y"),
    "a very long bare cell": (edited(PLAIN, T19="ACGT" * 50_000), "x", "y"),
    "second table": (MONTHLY + "\nYearly returns\nperiod,x,y\n" + YEARLY, "x", "y"),
    "second table, no title": (MONTHLY + "\nperiod,x,y\n" + YEARLY, "x", "y"),
    "second table, no empty line": (MONTHLY + "Yearly,,\nperiod,x,y\n" + YEARLY, "x", "y"),
    "second table, wider": (MONTHLY + "\nTable 2: by year, in all\nyear,a,b,c\n" + rows("19{d},1,2,3"), "x", "y"),
    "second table, narrower": (PLAIN + "\nregion,share\nNorth,0.25\nSouth,0.75\n", "x", "y"),
    "second table, longer": (MONTHLY + "\nDaily\nperiod,x,y\n" + rows("202001{d},1,2", 300), "x", "y"),
    "second table, after totals": (PLAIN + f"Total,{sum(X)},{sum(Y)}\n\nLast year\n\n" + PLAIN, "x", "y"),
    "factor returns": (
        "This file was made from the 202401 database.\nThe bill rate is from A, B and C, Inc.\n\n,Mkt-RF,SMB\n"
        + rows("1926{d}, {x:6}, {y:6}")
        + "\n Annual Factors: January-December \n,Mkt-RF,SMB\n"
        + YEARLY
        + "\nCopyright 2024 A. Person\n",
        "Mkt-RF",
        "SMB",
    ),
}


@pytest.mark.parametrize("kind", EXPORTS)
def test_an_export_gives_its_figures(load, kind):
    text, x, y = EXPORTS[kind]
    columns = load(text).columns
    assert (columns[x], columns[y] if y else Y) == (X, Y)


@pytest.mark.parametrize("gap", [":", "n.a.", "x", "-", "suppressed"])
@pytest.mark.parametrize("first", ["AA,{0},{0},3", "AA,{0},{0},{0}"])
def test_years_are_names_though_the_first_row_has_no_figures(load, gap, first):
    loaded = load(f"geo,2019,2020,2021\n{first.format(gap)}\n" + rows("{t},{x},{y},{k}"), f'missing = "{gap}"')
    assert loaded.columns["2019"] == [None, *X]


@pytest.mark.parametrize("top", ["geo,2023\nAA,n.a.\n", "geo,5\nAA,<1\n"])
def test_a_first_row_of_data_is_never_taken_for_names(load, top):
    with pytest.raises(residql.ResidqlError, match="header = 1"):
        load(top + rows("{t},{x}"))


@pytest.mark.parametrize("name", ["% fat", "#id", "#"])
@pytest.mark.parametrize("form", ["#ff{d}0a,{t}", "{t},{x}", "% of {t},{x}"])
def test_a_name_or_a_cell_may_start_as_a_comment_does(load, name, form):
    assert len(load(f"{name},v\n" + rows(form)).columns[name]) == N


def test_comments_are_no_names(load):
    text = "# Readings from a station, free to use\n#\n#   time  level\n" + rows(" 2001  {k}  {x}  {y}")
    assert load(text, "header = false").columns["column_4"] == Y
    with pytest.raises(residql.ResidqlError, match=r"line 4 .* header = false"):
        load(text)


def test_the_note_on_a_second_table_says_how_to_read_it(load):
    text = MONTHLY + "\nYearly\nperiod,x,y\n" + YEARLY + "\nBy decade\nperiod,x,y\n2020,1.5,2.5\n"
    assert "header = 24" in load(text).notes
    assert load(text, "header = 24").columns["x"] == [11.5, -24.5]
    assert load(text, 'missing = ["x", "y", "period", "Yearly"]').columns["x"] == X


@pytest.mark.parametrize(
    "second", ["period,x,y\n" + rows("{k},1,2", 5000), "a,b,c,d\n" + rows("{k},1,2,3", 5000)], ids=["alike", "wider"]
)
@pytest.mark.parametrize("above", ["0", "1GB"])
def test_a_second_table_far_from_either_end(tmp_path, monkeypatch, second, above):
    monkeypatch.setenv("RESIDQL_STREAM_ABOVE", above)
    (tmp_path / "d.csv").write_text("period,x,y\n" + rows("{k},{x},{y}", 60_000) + "\nYearly\n" + second)
    (loaded,) = residql.run('load "d.csv"', files=tmp_path)
    assert loaded.table["y"].to_list() == Y * 3000
    assert "header = 60004" in " ".join(loaded.notes)


@pytest.mark.parametrize("between", ["period,x,y\n", "\nYearly returns\n"])
def test_no_hint_pools_the_rows_below_a_heading(tmp_path, between):
    (tmp_path / "d.csv").write_text(MONTHLY + between + YEARLY)
    said = refusal('fit y ~ period on "d.csv"', tmp_path)
    assert "heading" in said
    assert "missing =" not in said


@pytest.mark.parametrize("row", ["Mere,n.d.,<LOD", "Mere,absent,absent", "Mere,NA,NA", "Mere,few,2.5"])
def test_a_row_with_words_after_an_empty_line_starts_no_table(load, row):
    assert len(load(f"{PLAIN}\n{row}\n" + rows("{t},{x},{y}")).columns["id"]) == 2 * N + 1


@pytest.mark.parametrize("last", ["\nMere,4,2.5\n", "\nMere,few,2.5\n", "Source Rock,4,2.5\n", "\nMere,4,\n"])
def test_a_last_row_of_data_is_no_note(load, last):
    assert len(load(PLAIN + last).columns["id"]) == N + 1


def test_labels_that_were_merged_cells_are_pointed_out(load):
    assert "merged cells" in load("plot,x\nnorth,1\n,2\n,3\nsouth,4\n,5\n").notes
    assert "merged cells" not in load("plot,x\nnorth,1\n,2\n,3\nnorth,4\n,5\n").notes


def test_an_address_of_two_lines_is_one_cell(load):
    assert load("x,address\n" + rows('{x},"{k} High St\nLeeds, UK"')).columns["x"] == X


@pytest.mark.parametrize("odd", [('5" nail', '6" nail'), ('"Big', 'pipe 6"')])
def test_stray_quotes_far_from_either_end(tmp_path, odd):
    many = rows("{x},{y},{t}", 40_000)
    (tmp_path / "d.csv").write_text(f"x,y,id\n{many}{edited(rows('{x},{y},{t}'), T2=odd[0], T7=odd[1])}{many}")
    assert residql.run('load "d.csv"', files=tmp_path)[0].table["x"].to_list() == X * 4001


WORDS = "id,group,answer\n" + "".join(f"p{k},{'ab'[k % 2]},{'yes' if k % 3 else 'no'}\n" for k in range(N))
SITES = "site,country,kind\n" + "".join(f"S{k},Norway,town\n" for k in range(300))


@pytest.mark.parametrize(
    "first", [PLAIN, WORDS, "id,x,y\n" + rows("{t},{x},{y}", 4000)], ids=["values", "words", "long"]
)
@pytest.mark.parametrize("second", [SITES, "Sites\n" + SITES, "code,meaning\na,Alpha\nb,Beta\n"], ids=range(3))
def test_a_second_table_of_text_is_left_out(first, second, tmp_path):
    (tmp_path / "d.csv").write_text(f"{first}\n{second}")
    (found,) = residql.run('load "d.csv"', files=tmp_path)
    assert len(found.table) == first.count("\n") - 1
    assert "below" in " ".join(found.notes)


def test_groups_of_text_between_empty_rows_are_one_table(load):
    assert len(load(WORDS + "\nq1,c,yes\nq2,c,no\nq3,c,no\n\nr1,d,maybe\nr2,e,no\nr3,a,yes\n").columns["id"]) == N + 6


def test_a_short_remark_above_commented_names_does_not_name_the_columns(load):
    assert list(load("# see also\n# id x y\n" + rows("{k} {x} {y}"), name="d.txt").columns) == ["id", "x", "y"]
