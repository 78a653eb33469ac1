"""Choosing a back end, and explaining when there is none."""

import pytest

from evaluator.errors import Refusal
from evaluator.sandbox import choose_sandbox, diagnose, landlock
from tests.evaluator.sandbox.box import write
from tests.needs import absent


@pytest.fixture(autouse=True)
def no_preference(monkeypatch):
    monkeypatch.delenv("EVALRECORD_SANDBOX", raising=False)


@pytest.fixture
def both():
    for diagnosis in diagnose():
        if not diagnosis.usable:
            absent(diagnosis.detail)


def test_the_variable_picks_a_back_end(sandbox, monkeypatch):
    monkeypatch.setenv("EVALRECORD_SANDBOX", sandbox.name)
    assert choose_sandbox().name == sandbox.name


def test_an_unknown_name_is_refused(monkeypatch):
    monkeypatch.setenv("EVALRECORD_SANDBOX", "none")
    with pytest.raises(Refusal, match="bubblewrap or landlock"):
        choose_sandbox()


def test_bubblewrap_is_preferred_and_landlock_serves_without_it(both, monkeypatch, tmp_path):
    assert choose_sandbox().name == "bubblewrap"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert choose_sandbox().name == "landlock"
    monkeypatch.setenv("EVALRECORD_SANDBOX", "bubblewrap")
    with pytest.raises(Refusal, match="bwrap is not installed"):
        choose_sandbox()


def test_with_neither_the_refusal_says_why_and_what_to_install(monkeypatch, tmp_path):
    write(tmp_path / "bwrap", "#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(landlock, "CREATE_RULESET", 9999)
    with pytest.raises(Refusal, match=r"install bubblewrap.*No permissions.*Landlock is not available"):
        choose_sandbox()
    assert [(found.usable, "install" in found.fix) for found in diagnose()] == [(False, True)] * 2
