"""Dates as people write them. The patterns suit both Python's `re` and polars."""

import re
from collections.abc import Collection

import polars as pl

ORDERS = {"day first": "%d/%m/%Y", "month first": "%m/%d/%Y", "year first": "%y/%m/%d"}
COMPACT = "%Y%m%d"

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_N, _YEAR, _ANY_YEAR = "[0-9]{1,2}", "[12][0-9]{3}", "(?:[12][0-9]{3}|[0-9]{2})"
_RECENT = "(?:1[89]|20)[0-9]{2}"
_DAY = f"{_N}(?:st|nd|rd|th)?"
_SPELLINGS = (
    rf"{_YEAR}[-/.]{_N}[-/.]{_N}",
    rf"{_YEAR}年{_N}月{_N}日",
    rf"{_N}[-/]{_N}[-/]{_ANY_YEAR}",
    rf"{_N}\. ?{_N}\. ?{_YEAR}",
    r"[0-9]{2}\.[0-9]{2}\.[0-9]{2}",  # 1.2.10 is a version
    rf"{_DAY}\.?[-/ ]?{_MONTH},?[-/ ]?{_ANY_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_ANY_YEAR}",
    rf"{_YEAR}[-/ ]{_MONTH}[-/ ]{_N}",
    rf"{_MONTH},?[-/ ]?{_YEAR}",
    rf"{_MONTH}(?:-| ?')[0-9]{{2}}",
    rf"{_YEAR}[-/ ]?{_MONTH}",
    rf"{_YEAR}[-/](?:0[1-9]|1[0-2])",
    rf"{_RECENT}[- ]?(?:m(?:0?[1-9]|1[0-2])|q[1-4])",
    rf"(?:(?:0?[1-9]|1[0-2])[-/]|q[1-4][-/ ]?){_RECENT}",
    rf"{_YEAR}年{_N}月",
)
_OFFSET = r"[-+][0-9]{1,2}(?::?[0-9]{2})?"
_ZONE = rf" ?(?:z|utc|[a-z]{{1,3}}t)? ?(?:{_OFFSET})?(?: ?[(\[][a-z][a-z_/ ]*[)\]]| [a-z]{{2,3}}[tc])?"
_TIME = (
    rf"(?:(?:T|,? +)(?P<hour>{_N}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    rf" ?(?P<half>[ap]m)?{_ZONE})?"
)
PATTERN = rf"(?i)^{_WEEKDAY}(?P<date>{'|'.join(_SPELLINGS)}){_TIME}$"
ZONED = r"(?i):[0-9.,]+ ?(?:[ap]m)? ?(?:[a-z]{2,3}[tc]|[-+][0-9])"
MONTH_AND_NUMBER = rf"(?i)^{_MONTH}-[0-9]{{2}}$"
QUARTER = "(?i)q[1-4]"
_FULL_YEAR = "^[^:]*[0-9]{4}"
_LATEST_START, _LATEST_END = 2029, 2049
_ISO = {
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$": "%Y-%m-%dT%H:%M:%S%.f",
}


def dates_of(cells: pl.Series, way: str, first_year: int | None = None) -> pl.Series:
    """Text as moments, null where a trimmed cell is no date. `way` is one of `ORDERS` or a strftime format.

    Two-digit years fall in the hundred years from `first_year`, which by default suits these cells.
    """
    moments = moments_of(cells, way) if way in ORDERS else formatted(cells, way)
    short = has_short_year(cells, way) & moments.is_not_null()
    if not short.any():
        return moments
    years = moments.dt.year()
    first_year = first_year or span_of_years(set(years.filter(short) % 100))[0]
    shift = (first_year + (years - first_year) % 100 - years) * short
    return moments.dt.offset_by(shift.cast(pl.String) + "y")


def has_short_year(cells: pl.Series, way: str) -> pl.Series:
    """Of cells that are dates, those whose year has two digits."""
    return ~cells.str.contains(_FULL_YEAR) if way in ORDERS else cells.is_not_null() & bool(re.search("%[yD]", way))


def span_of_years(short: Collection[int]) -> tuple[int, int]:
    """The first and last of these two-digit years, placed as close together as they can be, and seldom far ahead."""
    spans = []
    for start in short:
        length = max((year - start) % 100 for year in short)
        first = start + (2000 if 2000 + start <= min(_LATEST_START, _LATEST_END - length) else 1900)
        ahead = max(first + length - _LATEST_START, 0) if first < 2000 else 0
        spans.append((length + 2 * ahead, -first, first + length))
    _, first, last = min(spans)
    return -first, last


def formatted(cells: pl.Series, form: str) -> pl.Series:
    """Null where a cell does not have this strftime format. `%Y` would take 24 for the year 24."""
    form, zoned = re.subn(" ?%[:#]*[zZ]", "", form.replace("%+", "%Y-%m-%dT%H:%M:%S%.f%z"))
    if zoned:  # polars would move the clock to UTC
        cells = cells.str.replace(rf"(?i)(:[0-9.]+(?: ?[ap]m)?){_ZONE}( [0-9]{{4}})?$", "${1}${2}")
    if re.search("%[bBm]", form) and not re.search("%[-_]?[dejsF]", form):
        cells, form = "1 " + cells, "%d " + form
    moments = cells.str.to_datetime(form, strict=False, time_unit="us")
    return moments.set(moments.dt.year() < 100, None)


def are_compact(digits: pl.Series) -> bool:
    """Whether these cells of text are all dates such as 20240305."""
    return bool(digits.str.contains("^(?:1[89]|2[01])[0-9]{6}$").all()) and not formatted(digits, COMPACT).has_nulls()


def iso_moments(cells: pl.Series) -> pl.Series | None:
    """The quick way, if every cell is written in one standard form."""
    for shape, form in _ISO.items():
        if cells.head(20).str.contains(shape).all() and cells.str.contains(shape).all():
            return formatted(cells, form)
    return None


def moments_of(cells: pl.Series, order: str) -> pl.Series:
    """Null where a trimmed cell is no date. `order` matters only where day and month are both numbers."""
    if (standard := iso_moments(cells)) is not None:
        return standard
    distinct = cells.drop_nulls().unique()
    fields = distinct.str.replace_all("[\u00a0\u202f]", " ").str.extract_groups(PATTERN).struct.unnest()
    written = pl.col("date").str.to_lowercase()
    words = written.str.replace("([0-9])(?:st|nd|rd|th)", "${1}").str.replace("([a-z]{3})[a-z]*", "-${1}-")
    words = words.str.replace_many({"q1": "-jan-", "q2": "-apr-", "q3": "-jul-", "q4": "-oct-"})
    joined = (
        words.str.replace("([0-9]-? ?)m([0-9])", "${1}-${2}").str.replace_all("[^0-9a-z]+", "-").str.strip_chars("-")
    )
    # A month or quarter stands for its first day.
    joined = joined.str.replace("^([0-9]{4}-[^-]+)$", "${1}-1").str.replace("^([a-z]+)-([0-9]+)$", "1-${1}-${2}")
    joined = joined.str.replace("^([0-9]+)-([0-9]{4})$", "${2}-${1}-1")
    fields = fields.with_columns(joined=joined, dashed=written.str.contains("^[0-9]{2}-[0-9]{2}-[0-9]{2}$"))
    moments = fields.select(_day(order).cast(pl.Datetime("us")) + _time_of_day()).to_series()
    return cells.replace_strict(distinct, moments, default=None, return_dtype=pl.Datetime("us"))


def _day(order: str) -> pl.Expr:
    joined = pl.col("joined")

    def read(*forms: str) -> pl.Expr:
        return pl.coalesce(joined.str.to_date(form, strict=False) for form in forms)

    numeric = {"day first": ["%d-%m"], "month first": ["%m-%d"], "year first": []}[order]
    starts = ["%d-%b", "%b-%d", *numeric]
    short = read(*(f"{start}-%y" for start in starts))
    if order == "year first":
        short = pl.when(pl.col("dashed")).then(read("%y-%m-%d")).otherwise(short)
    return (
        pl.when(joined.str.contains("^[0-9]{4}-"))
        .then(read("%Y-%m-%d", "%Y-%b-%d"))
        .when(joined.str.contains("-[0-9]{4}$"))
        .then(read(*(f"{start}-%Y" for start in starts)))
        .otherwise(short)
    )


def _time_of_day() -> pl.Expr:
    """By the clock as written, whatever its zone: an evening in Los Angeles belongs to that day."""

    def field(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(field("hour")).otherwise(field("hour") % 12 + 12 * (half == "pm"))
    seconds = 60 * (60 * hour + field("minute")) + field("second")
    return pl.when(field("hour") <= 24).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
