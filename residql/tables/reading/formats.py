"""Which kind of file this is, by its first bytes or else by its name."""

import re
from pathlib import PurePath

from residql.errors import ResidqlError
from residql.tables.endings import FORMATS, MODEL_ENDING, UNREAD
from residql.tables.reading.content import Spooled, Stored

COLUMNAR = ("Parquet", "Arrow", "Arrow stream")
STATISTICAL = ("Stata", "SPSS", "SPSS portable", "SAS", "SAS transport", "R")
_SIGNATURES = {
    rb"PAR1\x15": "Parquet",
    rb"ARROW1\0": "Arrow",
    rb"\xff{4}": "Arrow stream",
    rb"PK(?:\x03\x04|\x05\x06)": "zip",
    rb"\xd0\xcf\x11\xe0": "Excel",
    rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01": "Stata",
    rb"\$FL[23]@": "SPSS",
    rb"\0{12}\xc2\xea\x81\x60": "SAS",
    rb"HEADER RECORD\*{7}LIB": "SAS transport",
    rb"RD[AXB][23]\r?\n|X\n\0\0\0[\x02\x03]": "R",
}
_OPENS_AS_JSON = rb'(?:\xef\xbb\xbf)?\s*(?:\[\s*)?\{\s*"'


def format_of(original: Stored | Spooled) -> str:
    """A compressed file goes by the ending before its last, as in "d.json.gz"."""
    path = PurePath(str(original.path if isinstance(original, Stored) else original.label).lower().removesuffix(".gz"))
    named, top = FORMATS.get(path.suffix), original.read(0, 256)
    if path.suffix == MODEL_ENDING:
        raise ResidqlError(f'"{original.label}" is a saved model, not a table', "`load` makes it the current model")
    if path.suffix in UNREAD:
        hint = "unpack it, or save it as CSV (which may be gzipped or zipped), Parquet or Excel"
        raise ResidqlError(f'"{original.label}" is a {path.suffix} file, which `load` does not read', hint)
    signed = next((form for signature, form in _SIGNATURES.items() if re.match(signature, top)), None)
    if signed == "zip" and named == "Excel":
        return named
    if path.suffix == ".xls" and not signed:  # what many sites export under this name is delimited text
        return "text"
    return signed or (named if top else None) or ("JSON" if re.match(_OPENS_AS_JSON, top) else "text")


def family_of(form: str) -> str:
    """The formats of one family are read alike, so a glob may mix them."""
    return "columnar" if form in COLUMNAR else "statistical" if form in STATISTICAL else form.replace("Excel", "text")
