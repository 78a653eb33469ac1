"""`evaluator badge`, and `verify` on what it writes."""

import subprocess

import pytest

from attest.badge import render_badge
from attest.trust import Trust
from corpus.generator.kit import GOOD, TRUST
from tests.repos import commit
from tests.world import World
from verify_cli import verify_record


@pytest.fixture(scope="module")
def issued(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("badge"))
    world.add()
    world.id = world.run(world.repository()).expect(0).json["id"]
    world.badge = world.folder / "badge.svg"
    world.evaluator("badge", world.record, "-o", world.badge).expect(0)
    return world


def test_a_badge_gives_the_whole_report_of_its_record(issued):
    report = issued.verify(issued.badge, "--json").expect(0).json
    assert report == issued.verify(issued.record, "--json").json
    assert report["results"]["metrics"][0]["value"] == "1.0000"


def test_a_record_an_id_and_a_badge_all_draw_the_same_badge(issued):
    for source in (issued.record, issued.id[:12], issued.badge):
        assert issued.evaluator("badge", source).expect(0).out == issued.badge.read_text()


def test_a_picture_of_another_score_is_rejected_with_no_score_shown(issued, tmp_path):
    altered = tmp_path / "badge.svg"
    altered.write_text(issued.badge.read_text().replace("1.0000", "0.9999"))
    result = issued.verify(altered).expect(1)
    assert "picture" in result.out
    assert "1.0000" not in result.out
    assert "0.9999" not in result.out


def test_no_character_of_the_picture_can_be_changed_or_dropped():
    badge, trusted = render_badge(GOOD), [Trust.parse(TRUST)]
    start, end = badge.index(b'template="1">') + 20, badge.index(b"</record>") - 8
    assert verify_record(badge, trusted).verdict == "verified"
    for at in (*range(start), *range(end, len(badge) - 1)):
        for other in (b"", b"8" if badge[at] != ord("8") else b"9"):
            assert verify_record(badge[:at] + other + badge[at + 1 :], trusted).verdict != "verified", at


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize(("newline", "end"), [("\r\n", "\r\n"), ("\r", ""), ("\n", " \n\n")])
def test_saving_it_another_way_changes_nothing(issued, tmp_path, encoding, newline, end):
    text = issued.badge.read_text().rstrip().replace("\n", newline) + end
    (tmp_path / "badge.svg").write_bytes(text.encode(encoding))
    issued.verify(tmp_path / "badge.svg").expect(0)


def test_it_survives_a_git_checkout_with_windows_line_ends(issued, tmp_path):
    commit(tmp_path / "origin", {"badge.svg": issued.badge.read_text()})
    subprocess.run(["git", "clone", "-qc", "core.autocrlf=true", "origin", "clone"], cwd=tmp_path, check=True)
    assert b"\r\n" in (tmp_path / "clone/badge.svg").read_bytes()
    issued.verify(tmp_path / "clone/badge.svg").expect(0)


@pytest.mark.parametrize(("old", "new", "cause"), [("1.0000", "0.9999", "altered"), ("{", "", "not JSON")])
def test_an_edited_record_gets_no_badge_and_the_old_one_is_kept(issued, tmp_path, old, new, cause):
    (tmp_path / "record.json").write_text(issued.record.read_text().replace(old, new))
    (tmp_path / "badge.svg").write_text("earlier")
    result = issued.evaluator("badge", tmp_path / "record.json", "-o", tmp_path / "badge.svg").expect(2)
    assert cause in result.err
    assert (tmp_path / "badge.svg").read_text() == "earlier"


def test_after_a_retraction_a_new_badge_says_so_and_is_rejected(world):
    world.add()
    evaluation, badge = world.run(world.repository()).expect(0).json["id"], world.folder / "badge.svg"
    world.evaluator("retract", evaluation, "--reason", "the labels had leaked").expect(0)
    world.evaluator("badge", evaluation, "-o", badge).expect(0)
    assert ">retracted</text>" in badge.read_text()
    assert "the labels had leaked" in world.verify(badge).expect(1).out
