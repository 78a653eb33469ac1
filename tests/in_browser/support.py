import json

from tests.needs import ROOT

STATIC = ROOT / "evaluator" / "site" / "static"
CORPUS = ROOT / "corpus"
CASES = {case["name"]: case for case in json.loads((CORPUS / "index.json").read_bytes())["cases"]}
