from collections import Counter
from contextlib import suppress

from fuzzing import Case, run_case

import residql


def test_every_outcome_is_a_sound_result_or_a_plain_refusal(tmp_path_factory):
    outcomes = Counter()
    assert [found for seed in range(80) for found in run_case(seed, tmp_path_factory.mktemp("fuzz"), outcomes)] == []
    assert outcomes["refused"] < 0.7 * outcomes.total()


def test_mangled_text_parses_or_is_refused():
    parsed = 0
    for case in map(Case, range(1000, 1100)):
        for text in case.statements * 3:
            with suppress(residql.ResidqlError):
                parsed += len(residql.parse(case.mangled(text)))
    assert parsed > 100
