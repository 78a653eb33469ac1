"""The docs against the product: guides are followed, and every command and link in any page exists."""

import re
import shlex
from functools import cache

import pytest

from tests.guides import follow
from tests.needs import ROOT
from tests.world import evaluator, verify

PAGES = sorted(
    path.relative_to(ROOT).as_posix()
    for pattern in ("README.md", "docs/*.md", "examples/*/*.md", "corpus/*.md")
    for path in ROOT.glob(pattern)
)
PROGRAMS = {"evaluator": evaluator, "verify": verify}


def test_the_evaluators_guide(tmp_path):
    shown = follow("docs/evaluating.md", tmp_path).out
    assert "accuracy 0.7500" in shown and "overstated" in shown


def test_the_verifiers_guide(tmp_path):
    assert follow("docs/verifying.md", tmp_path).out.endswith("\n0.9683\n")


@cache
def help_of(program, *words):
    return PROGRAMS[program](*words, "--help").expect(0).out


def commands_shown(text):
    """Each line of a code block that calls one of our commands, as words."""
    for block in re.findall(r"^```(?:sh|console)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL):
        for line in block.replace("\\\n", " ").splitlines():
            if found := re.match(r"(?:\$ )?((?:evaluator|verify) [^|&>]*)", line):
                yield shlex.split(found[1], comments=True)


@pytest.mark.parametrize("page", PAGES)
def test_every_command_and_flag_shown_exists(page):
    for program, *words in commands_shown((ROOT / page).read_text()):
        path = []
        for word in words:
            listed = re.search(
                r"^(Commands|other commands|  COMMAND\n):?.*", help_of(program, *path), re.M | re.S
            )
            if not listed or word.startswith("-"):
                break
            if not re.search(rf"^ +(verify )?{re.escape(word)}\b", listed[0], re.MULTILINE):
                assert (program, path) == ("verify", []), f"{page}: {program} has no command {word}"
                break
            path.append(word)
        for flag in (word.partition("=")[0] for word in words if re.match(r"--?[a-z]", word)):
            assert re.search(rf"(?<![\w-]){flag}(?![\w-])", help_of(program, *path)), (page, path, flag)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_every_link_leads_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*\]\([^`\n]*`", "", (ROOT / page).read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = (ROOT / page).parent / file if file else ROOT / page
        assert target.exists(), f"{page} links to {file}"
        assert not anchor or anchor in anchors(target), f"{page} links to {file}#{anchor}"


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in PAGES if page.startswith("docs/") and f"({page})" not in readme] == []
