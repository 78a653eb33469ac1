import re

from tests.needs import ROOT
from tests.world import evaluator, need_sandbox, verify


def test_the_demo_can_be_run_twice_and_trusts_nobody_on_the_users_behalf(tmp_path):
    need_sandbox()
    first = evaluator("demo", tmp_path).expect(0).out
    assert evaluator("demo", tmp_path).expect(0).out == first
    verify(tmp_path / "record.json").expect(3)


def test_the_demo_works_in_a_folder_whose_name_is_not_unicode(tmp_path):
    need_sandbox()
    assert "caf\\udce9" in evaluator("demo", tmp_path / "caf\udce9").expect(0).out


def test_the_demo_keeps_out_of_a_real_home(world):
    need_sandbox()
    assert "real evaluator" in evaluator("demo", world.folder).expect(2).err
    assert world.log_size == 0


def test_the_readme_shows_what_verify_prints(tmp_path, monkeypatch):
    need_sandbox()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "120")
    evaluator("demo", ".").expect(0)
    command = "verify record.json --trust home/trust.json"
    printed = verify(*command.split()[1:]).expect(0).out
    shown = (ROOT / "README.md").read_text().partition(f"$ {command}\n")[2].partition("```")[0]
    of_the_machine = re.compile(r"^  (Commit|Conditions|Conduct|time) .*\n(    .*\n)*", re.MULTILINE)
    assert of_the_machine.sub("", shown) == of_the_machine.sub("", printed)
