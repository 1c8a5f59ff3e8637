"""Dates as people write them. The patterns suit both Python's `re` and polars."""

import polars as pl

ORDERS = {"day first": "%d/%m/%Y", "month first": "%m/%d/%Y", "year first": "%y/%m/%d"}
COMPACT = "%Y%m%d"

_MONTH = (
    "(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    r"|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_N, _YEAR, _ANY_YEAR = "[0-9]{1,2}", "[12][0-9]{3}", "(?:[12][0-9]{3}|[0-9]{2})"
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
    rf"{_MONTH}[-/ ]{_YEAR}",
    rf"{_YEAR}-(?:0[1-9]|1[0-2])",
)
_TIME = (
    rf"(?:(?:T|,? +)(?P<hour>{_N}):(?P<minute>[0-5][0-9])(?::(?P<second>[0-5][0-9](?:\.[0-9]+)?))? ?(?P<half>[ap]m)?"
    r" ?(?:z|utc|gmt)?(?:(?P<sign>[-+])(?P<hours>[0-9]{2}):?(?P<minutes>[0-9]{2})?)?)?"
)
PATTERN = rf"(?i)^{_WEEKDAY}(?P<date>{'|'.join(_SPELLINGS)}){_TIME}$"
ZONED = r":[0-9.]+ ?(?i:[ap]m)? ?(?i:utc|gmt)?[-+][0-9:]+$"
SHORT_YEAR = r"^[^:]*[-/. a-zA-Z][0-9]{2}(?:$|,? +[0-9]+:)"
_ISO = {
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$": "%Y-%m-%d %H:%M:%S%.f",
    r"^[12][0-9]{3}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(?:\.[0-9]+)?$": "%Y-%m-%dT%H:%M:%S%.f",
}


def formatted(cells: pl.Series, form: str) -> pl.Series:
    """Null where a cell does not have this strftime format. `%Y` would take 24 for the year 24."""
    moments = cells.str.to_datetime(form, strict=False, time_unit="us").dt.replace_time_zone(None)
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
    joined = words.str.replace_all("[^0-9a-z]+", "-").str.strip_chars("-")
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
        .then(read("%Y-%m-%d", "%Y-%b-%d", "%Y-%m"))
        .when(joined.str.contains("-[0-9]{4}$"))
        .then(read(*(f"{start}-%Y" for start in starts), "%b-%Y"))
        .otherwise(short)
    )


def _time_of_day() -> pl.Expr:
    def field(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Float64).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = pl.when(half.is_null()).then(field("hour")).otherwise(field("hour") % 12 + 12 * (half == "pm"))
    offset = (60 * field("hours") + field("minutes")) * pl.when(pl.col("sign") == "-").then(-1).otherwise(1)
    seconds = 60 * (60 * hour + field("minute") - offset) + field("second")
    return pl.when(field("hour") <= 24).then((seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")))
