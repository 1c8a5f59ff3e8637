"""Adds a saved model, with its answers, for each case of tests/saved_cases.py that has none in this format's folder.

A file that is there is never written again: it stands for the files that users hold.
"""

import json
import sys
from pathlib import Path

TESTS = Path(__file__).resolve().parent.parent / "tests"
sys.path.insert(0, str(TESTS))

from saved_cases import CASES, promised  # noqa: E402

import residql  # noqa: E402
from residql.saved.document import VERSION  # noqa: E402


def main() -> None:
    folder = TESTS / "saved" / f"version_{VERSION}"
    folder.mkdir(exist_ok=True)
    for name, (script, table) in CASES.items():
        if (folder / f"{name}.rqm").exists():
            continue
        session = residql.Session(files=folder)
        session.run(f'{script}; save to "{name}.rqm"')
        new = session.run(f"show {table}")[0].table.head(6).to_dict(as_series=False)
        lines = [f"{json.dumps(key)}: {json.dumps(own)}" for key, own in {"new": new, **promised(session, new)}.items()]
        (folder / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
        print(name)


if __name__ == "__main__":
    main()
