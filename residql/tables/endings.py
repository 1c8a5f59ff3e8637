"""The endings of data files' names."""

_ENDINGS = {
    "text": ".csv .tsv .tab .psv .dat",
    "Excel": ".xlsx .xlsm .xlsb .xls .ods",
    "Parquet": ".parquet .pq",
    "Arrow": ".arrow .feather .ipc",
    "Arrow stream": ".arrows",
    "JSON": ".json .jsonl .ndjson",
    "Stata": ".dta",
    "SPSS": ".sav .zsav",
    "SPSS portable": ".por",
    "SAS": ".sas7bdat",
    "SAS transport": ".xpt",
    "R": ".rds .rdata .rda",
    "zip": ".zip",
}
FORMATS = {ending: form for form, endings in _ENDINGS.items() for ending in endings.split()}
MODEL_ENDING = ".rqm"
UNREAD = frozenset((".bz2", ".xz", ".zst", ".7z", ".rar", ".tar", ".tgz", ".pdf"))
