import json
import os
import shutil

import pytest

from tests.guides import follow_example
from tests.needs import absent
from tests.world import evaluator


def predicates(record):
    return [entry["statement"]["predicate"] for entry in json.loads(record.read_text())["entries"]]


@pytest.fixture
def work(tmp_path):
    if "TORCH_ENVIRONMENT" not in os.environ:
        absent("set TORCH_ENVIRONMENT to a virtual environment with torch and transformers")
    yield tmp_path / "work"
    shutil.rmtree(tmp_path, ignore_errors=True)  # it holds gigabytes


def test_a_hub_model_runs_twice_alike_and_every_byte_of_it_is_pinned(work):
    assert "VERIFIED" in follow_example("language-model", work.parent).out

    evaluation, submission, *_ = predicates(work / "record.json")
    assert evaluation["outcome"] == "reproduced"
    assert float(evaluation["results"]["metrics"][0]["low"]) > 0.25  # better than guessing
    assert [run["conduct"] for run in evaluation["observed"]] == [{"network": 0, "forbidden_paths": 0}] * 2
    assert evaluation["runtime"]["environment"]["prepared"] == "torch"
    assert len(submission["model"]["revision"]) == 40

    fetched = max(work.glob("home/store/**/model.safetensors"), key=lambda file: file.stat().st_size)
    weights = shutil.copytree(fetched.parent, work / "weights", copy_function=shutil.copyfile)

    def with_local_weights():
        """The command answers nothing, which spares the model's time; `experiment` is logged all the same."""
        options = ("--model", weights, "--command", "python -c pass", "--again", "-o", work / "again.json")
        evaluator("--home", work / "home", "run", "quiz", work / "model", *options).expect(4)
        evaluation, submission, *_ = predicates(work / "again.json")
        return evaluation["experiment"], submission["model"]["weights"]

    experiment, same_weights = with_local_weights()
    assert same_weights == submission["model"]["weights"]
    assert with_local_weights()[0] == experiment
    with (weights / "model.safetensors").open("r+b") as file:
        file.seek(10**8)
        byte = file.read(1)[0]
        file.seek(10**8)
        file.write(bytes([byte ^ 1]))
    assert with_local_weights()[0] != experiment
