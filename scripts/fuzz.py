"""Runs seeded scripts on awkward tables, and prints the shortest script for each place that fails.

python scripts/fuzz.py FIRST_SEED COUNT
"""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fuzzing import Failure, run_case


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    places: dict[str, list[Failure]] = defaultdict(list)
    for seed in range(options.first, options.first + options.count):
        with TemporaryDirectory() as folder:
            for failure in run_case(seed, Path(folder), outcomes):
                if failure.where not in places:
                    print(f"seed {seed}: {failure.where}: {failure.detail!r}: {failure.script!r}", file=sys.stderr)
                places[failure.where].append(failure)
    for where, failures in sorted(places.items()):
        shortest = min(failures, key=lambda failure: len(failure.script))
        print(f"{where}, {len(failures)} times: {shortest.detail!r}\n  seed {shortest.seed}: {shortest.script!r}")
    print(f"{outcomes.total():,} outcomes: {dict(outcomes.most_common())}")
    print(f"{sum(map(len, places.values()))} failures")
    return 1 if places else 0


if __name__ == "__main__":
    sys.exit(main())
