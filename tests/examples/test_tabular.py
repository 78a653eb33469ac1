import json

from tests.guides import follow_example


def test_a_scikit_learn_pipeline_is_scored_with_its_pinned_packages_and_raises_no_flag(tmp_path):
    shown = follow_example("tabular", tmp_path).out
    assert "VERIFIED" in shown and "overstated" in shown

    evaluation = json.loads((tmp_path / "work/record.json").read_text())["entries"][0]["statement"][
        "predicate"
    ]
    assert float(evaluation["results"]["metrics"][0]["value"]) > 0.98
    pins = (tmp_path / "submission/requirements.txt").read_text()
    packages = evaluation["runtime"]["environment"]["packages"]
    assert "scikit-learn" in [package["name"] for package in packages]
    assert all(f"{package['name']}=={package['version']}" in pins for package in packages)
    assert [run["conduct"] for run in evaluation["observed"]] == [{"network": 0, "forbidden_paths": 0}] * 2
