"""What a badge shows."""

import re
from hashlib import sha256
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from attest.badge import render_badge, shields_endpoint
from attest.encoding import MAX_FILE_BYTES
from attest.errors import Unreadable
from attest.predicates.base import Setting
from attest.predicates.submission import Model
from corpus.generator.badges import NAMES, sampled
from corpus.generator.kit import (
    ABSENT,
    GOOD,
    LADDER,
    OTHER_DIGEST,
    SMALL,
    STEP,
    changed,
    released,
    retracted,
    run,
    withheld,
)

SVG = "{http://www.w3.org/2000/svg}"
BLUE, GREY, RED = "0b63c4", "6e7781", "c62828"
SHOWN = [
    (GOOD, "accuracy 0.8000", BLUE),
    (released(), "accuracy 0.8000", BLUE),
    (withheld(LADDER, results=STEP), "accuracy 0.8000", BLUE),
    (withheld(), "withheld", GREY),
    (withheld(LADDER, standing=OTHER_DIGEST), "withheld: no clear gain", GREY),
    (run(outcome="failed", failure="time-limit"), "no score: failed", GREY),
    (run(outcome="unstable"), "no score: unstable", GREY),
    (run(outcome="aborted"), "no score: aborted", GREY),
    (retracted(), "retracted", RED),
]


def picture(record):
    return ElementTree.fromstring(render_badge(record))


def words(record):
    return [text.text or "" for text in picture(record).iter(f"{SVG}text")]


@pytest.mark.parametrize(("record", "message", "colour"), SHOWN, ids=[message for _, message, _ in SHOWN])
def test_the_picture_its_title_and_the_shields_endpoint_say_the_same(record, message, colour):
    svg = picture(record)
    assert words(record) == ["centroids", "tickets@1", message]
    assert svg.find(f"{SVG}rect").get("fill") == f"#{colour}"
    assert f"(100 private items): {message}." in svg.get("aria-label")
    assert svg.get("aria-label") == svg.find(f"{SVG}title").text
    assert shields_endpoint(record) == {
        "schemaVersion": 1,
        "label": "tickets@1",
        "message": message,
        "color": colour,
    }


def test_a_sampled_score_comes_with_its_samples_and_temperature():
    assert words(sampled(10, Setting("temperature", "0.2")))[1:] == [
        "tickets@1, form 2",
        "pass@5 0.8000 (n=10, declared T=0.2)",
    ]
    assert words(sampled(10))[2] == "pass@5 0.8000 (n=10, T undeclared)"


def test_markup_stays_text_and_invisible_characters_are_spelled_out():
    record = run({"name": "a&b\u202e"}, submission={"model": Model('"><script>\x00\n')})
    assert words(record)[:2] == ['"><script>\\u0000\\u000a', "a&b\\u202e@1"]
    assert shields_endpoint(record)["label"] == "a&b\\u202e@1"


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.text(st.sampled_from("<>&\"'/]\0\r\x85\uffff") | st.characters(codec="utf-8"), max_size=60))
def test_no_name_changes_the_elements_or_their_attributes(name):
    def skeleton(record):
        return [(element.tag, list(element.attrib)) for element in picture(record).iter()]

    record = run({"name": name, "version": name}, submission={"model": Model(name)})
    assert skeleton(record) == skeleton(GOOD)
    assert words(record)[2] == "accuracy 0.8000"


def test_a_long_name_is_clipped_in_the_picture_and_whole_in_its_title():
    record = run(submission={"model": Model("m" * 100)})
    assert words(record)[0] == "m" * 27 + "…"
    assert picture(record).get("aria-label").startswith("m" * 100 + " on ")


@pytest.mark.parametrize("record", [SMALL, changed(GOOD, "entries.3", ABSENT)], ids=["benchmark", "partial"])
def test_only_the_whole_record_of_an_evaluation_has_a_badge(record):
    with pytest.raises(Unreadable, match="whole record of an evaluation"):
        render_badge(record)


def test_no_badge_is_drawn_that_would_be_too_large_to_verify():
    with pytest.raises(Unreadable, match="limit of 4 MiB"):
        render_badge(changed(GOOD, "issuer", "x" * (MAX_FILE_BYTES * 3 // 4)))


def test_template_1_never_changes():
    """Badges in the wild are compared with it byte for byte. Another picture needs another number."""
    records = [record for record, _, _ in SHOWN] + [run(**NAMES), sampled(10, Setting("temperature", "0.2"))]
    pictures = b"".join(re.sub(rb'(?<=template="1">)[^<]*', b"", render_badge(record)) for record in records)
    assert sha256(pictures).hexdigest()[:16] == "ca6d00d3c229e306"
