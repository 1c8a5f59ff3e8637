"""Numbers as people write them. The patterns suit both Python's `re` and polars."""

import polars as pl

MARKS = (".", ",")
GAPS = (
    *("na", "nan", "-nan", "n/a", "null", ".", "..", ":"),  # the last two are the World Bank's and Eurostat's
    *("#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!", "#error!"),
    *("#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#python!", "#timeout!", "#external!"),
    *("#getting_data", "#nv", "#wert!", "#bezug!", "#zahl!", "#valeur!", "#nom?", "#nombre!", "#n/d", "#¡div/0!"),
)
LOOKALIKES = {
    **dict(zip("０１２３４５６７８９．，－＋％", "0123456789.,-+%", strict=True)),
    **dict(zip("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '", strict=True)),
}
CURRENCY = r"(?:(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪฿₫₱₦]|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|kr|zł|Kč)"
MEASURE = r"(?:[kmµμn]g|[kcmµμn]m|[kc]?m[²³]|m[lL]|lbs?|oz|ft|mi|mph|km/h|m/s|ms|sec|min|hrs?|kWh?|k?Hz|k?Pa|°[CF]?)"
_UNIT = rf"(?: ?(?:{CURRENCY}|{MEASURE}|%)| [gmshlLtVAWK])"
_EXPONENT = r"(?:[eE][-+]?[0-9]+)?"
_DIGITS = rf"[.,]?[0-9][0-9.,' ]*{_EXPONENT}"
PLAIN = rf"[-+]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}"
DURATION = r"^(-?)(?:([0-9]+):([0-5][0-9]):([0-5][0-9](?:[.,][0-9]+)?)|([0-9]+):([0-5][0-9][.,][0-9]+))$"
TWO_WAY = r"^[^0-9.,]*[1-9][0-9]{0,2}[.,][0-9]{3}[^0-9.,]*$"  # 1,234 is either a thousand times more, or not


def pattern(mark: str) -> str:
    """A whole cell that is a number with this decimal mark."""
    point, group = (r"\.", ",") if mark == "." else (",", r"\.")
    lakhs = r"|[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}" if mark == "." else ""
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:(?:{group}[0-9]{{3}})+|(?:[ '][0-9]{{3}})+){lakhs})"
    size = rf"(?:{whole}(?:{point}[0-9]*)?|{point}[0-9]+){_EXPONENT}"
    money = rf"(?:{CURRENCY} *)?"
    signed = rf"(?:[-+]?{money}{size}|{money}[-+]{size}|{money}{size}-){_UNIT}?"
    return rf"^(?:{signed}|{money}\({money}{size}{_UNIT}?\)|[-+]?(?i:inf|infinity))$"


def tidied(cells: pl.Series) -> pl.Series:
    return cells.str.replace_many(LOOKALIKES)


def numbers_of(cells: pl.Series, mark: str) -> pl.Series:
    """Null where a trimmed cell is no number."""
    if mark == ".":
        plain = cells.cast(pl.Float64, strict=False)
        if plain.null_count() == cells.null_count():
            return plain
    tidy = tidied(cells)
    cell = pl.first()
    digits = cell.str.extract(_DIGITS, 0).str.replace_all("[, ']" if mark == "." else "[. ']", "")
    size = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).fill_null(float("inf"))
    signed = pl.when(cell.str.contains(r"^[^0-9]*[-(]|[0-9.,]-")).then(-size).otherwise(size)
    return tidy.to_frame().select(pl.when(cell.str.contains(pattern(mark))).then(signed)).to_series()


def seconds_of(cells: pl.Series) -> pl.Series:
    """Of 1:05:30 or 5:30.2, and null for other cells: 5:30 could count hours or minutes."""
    sign, *fields = cells.str.extract_groups(DURATION).struct.unnest()
    sizes = [field.str.replace(",", ".").cast(pl.Float64).fill_null(0) for field in fields]
    seconds = 3600 * sizes[0] + 60 * (sizes[1] + sizes[3]) + sizes[2] + sizes[4]
    return seconds * (1 - 2 * sign.str.len_bytes().cast(pl.Float64))


def units_of(numbers: pl.Series) -> pl.Series:
    """What is written around each number, or "" for none."""
    return tidied(numbers).str.replace_all(rf"{_DIGITS}|[-+() ]|(?i:infinity|inf)", "")
