import json

from tests.guides import follow_example


def test_the_guide_finds_the_weak_test_and_gets_the_scores_that_it_states(tmp_path):
    shown = follow_example("code-benchmark", tmp_path).out
    assert "VERIFIED" in shown and "a solution from --wrong passed on 'without_repeats'" in shown

    entries = json.loads((tmp_path / "work/record.json").read_text())["entries"]
    results, audit = entries[0]["statement"]["predicate"]["results"], entries[-1]["statement"]["predicate"]
    assert [metric["value"] for metric in results["metrics"]] == ["0.500000", "0.800000"]
    assert results["samples"] == {"passed": 5, "wrong": 2, "error": 2, "timeout": 1}
    assert (audit["false_accepts"]["errors"], audit["false_rejects"]["errors"]) == (1, 0)
