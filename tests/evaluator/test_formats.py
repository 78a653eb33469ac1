import json

import pytest
import yaml

from tests.needs import module, shared
from tests.world import RIGHT, World, predictor

ITEMS = "id,number,label,size\n" + "".join(
    f"q{n},{n},{n % 2},{'small' if n < 10 else 'large'}\n" for n in range(20)
)
FIELDS = 'id = "id"\ninputs = ["number"]\nlabel = "label"\ndomain = "size"'
HOSTILE_NAME = "a: b ``` <img src=x> [x](y)"


@pytest.fixture(scope="module")
def scored(tmp_path_factory):
    """15 of 20 right: all the small numbers, and half of the large."""
    world = World(
        tmp_path_factory.mktemp("scored"), "example.org/evals", "--url", "https://example.org/evals"
    )
    world.add(items=ITEMS, fields=FIELDS, grader='name = "exact"\nmetrics = ["accuracy", "macro_f1"]')
    program = predictor(f'{RIGHT} if int(row["number"]) < 15 else "?"')
    repository = world.repository(program, manifest=f"[model]\nname = {json.dumps(HOSTILE_NAME)}")
    return world, world.run(repository).expect(0).json["id"]


def converted(world, record, *options):
    return world.evaluator("record", record, "--format", *options)


def check_schema(document):
    schema = json.loads(shared("data/schemas/eee_eval.schema.json").read_text())
    module("jsonschema").validate(document, schema)


def test_every_eval_ever_fits_its_schema_and_holds_the_signed_figures(scored):
    document = converted(*scored, "eee").expect(0).json
    check_schema(document)
    found = {
        (result["evaluation_name"], result["metric_config"]["metric_name"]): result["score_details"]
        for result in document["evaluation_results"]
    }
    assert len(found) == 6
    assert found["parity@1/large", "accuracy"]["score"] == 0.5
    overall = found["parity@1", "accuracy"]
    ends = overall["uncertainty"]["confidence_interval"]
    assert (overall["score"], ends["lower"], ends["upper"]) == (0.75, 0.5313, 0.8881)
    assert document["source_metadata"]["evaluator_relationship"] == "other"  # none was declared


def test_unbounded_metrics_fit_the_schema_too(world):
    world.add(grader='name = "regression"\nmetrics = ["mae", "r2"]')
    document = converted(world, world.run(world.repository()).json["id"], "eee").json
    check_schema(document)
    mae, r2 = (result["metric_config"] for result in document["evaluation_results"])
    assert (mae["lower_is_better"], mae["max_score"], r2["min_score"]) == (True, "Infinity", "-Infinity")


def test_the_hub_entry_links_the_record(scored):
    [entry] = yaml.safe_load(converted(*scored, "hf", "--dataset", "org/parity").expect(0).out)
    assert (entry["dataset"], entry["value"]) == ({"id": "org/parity", "task_id": "parity"}, 0.75)
    assert entry["source"]["url"] == f"https://example.org/evals/records/{scored[1]}.json"
    assert isinstance(entry["date"], str)
    assert "--dataset" in converted(*scored, "hf").expect(2).err


def test_a_disclosure_controls_only_what_the_record_shows(scored):
    document = converted(*scored, "disclosure").expect(0).json
    controls = document["contamination_controls"]
    assert {name for name, value in controls.items() if value == "controlled"} == {"direct", "acquired"}
    assert scored[1] in controls["notes"] and controls["transcripts_reviewed"] is False
    assert document["strata_reported"]["scores"]["small"] == {"n": 10, "score": 1, "ci95": [0.7225, 1]}


def test_public_items_control_nothing_and_pass_at_k_counts_its_tries(world):
    world.add(visibility="public", grader='name = "exact"\nmetrics = ["pass@2"]', conditions="samples = 3")
    document = converted(world, world.run(world.repository()).json["id"], "disclosure").json
    assert "controlled" not in document["contamination_controls"].values()
    budget = document["elicitation_budget"]
    assert (budget["attempts_allowed"], budget["attempt_resolution"]) == (2, "best_of_n")
    assert document["strata_reported"] == {"reported": False, "aggregate_only": True}


def test_names_stay_text_in_a_model_card(scored):
    page = module("markdown_it").MarkdownIt().render(converted(*scored, "markdown").expect(0).out)
    assert "accuracy 0.7500" in page and "&lt;img src=x&gt; [x](y)" in page
    assert "<img" not in page and "<a " not in page


def test_no_format_shows_a_withheld_or_retracted_score(world):
    world.add()
    world.add("sealed", more='[policy]\ndisclosure = "sealed"')
    sealed = world.run(world.repository(), benchmark="sealed").expect(4).json["id"]
    retracted = world.run(world.repository()).expect(0).json["id"]
    world.evaluator("retract", retracted, "--reason", "a slip").expect(0)
    assert "sealed" in converted(world, sealed, "eee").expect(2).err
    assert "retracted" in converted(world, retracted, "markdown").expect(2).err
