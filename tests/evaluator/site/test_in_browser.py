"""The exported site in Chromium, under a prefix and a policy that allows nothing inline or foreign."""

import pytest

from tests.browser import serving
from tests.evaluator.site.support import HOSTILE, HOSTILE_SHOWN, Scribe, fill
from tests.world import World

POLICY = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'"
HEADERS = {"Content-Security-Policy": POLICY, "Access-Control-Allow-Origin": "*"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("hostile"))
    runs = fill(Scribe(world.home), HOSTILE)
    folder = world.folder / "www/some/prefix"
    world.evaluator("export", folder).expect(0)
    with serving(world.folder / "www", HEADERS) as url:
        yield f"{url}/some/prefix/", folder, runs


def test_other_peoples_text_stays_text_and_every_page_fits_a_phone(page, site):
    url, folder, runs = site
    complaints, fetched = [], []
    page.on("console", lambda message: complaints.append(message.text))
    page.on("request", lambda request: fetched.append(request.url))
    page.set_viewport_size({"width": 320, "height": 640})
    with_the_name = ["index.html", "log/index.html", f"records/{runs['best'].predicate.submission}.html"]
    with_the_name += [f"records/{runs[name].id}.html" for name in ("best again", "retracted", "no gain")]
    with_the_name += [f"benchmarks/{name}@1/index.html" for name in ("tickets", "code", "ladder")]
    with_the_name += [
        f"benchmarks/tickets@1/{name}.html" for name in ("about", "form-1/1", "form-1/unranked-1")
    ]
    for path in [*with_the_name, "verify.html", "benchmarks/later@1/index.html"]:
        page.goto(url + path)
        text = page.evaluate("document.documentElement.textContent")
        assert (HOSTILE_SHOWN in text) == (path in with_the_name), path
        assert not {"\x1b", "\u202e"} & set((folder / path).read_text()), path
        assert page.locator("[onerror], [style], style, script:not([src])").count() == 0, path
        assert page.evaluate("document.documentElement.scrollWidth") <= 320, path
    assert not complaints and all(address.startswith(url) for address in fetched)


def test_the_interval_is_drawn_where_the_axis_says(page, site):
    page.goto(f"{site[0]}benchmarks/tickets@1/form-1/1.html")
    ticks = {float(tick.text_content()): tick.bounding_box() for tick in page.locator(".axis text").all()}
    (least, left), *_, (most, right) = ((value, box["x"] + box["width"] / 2) for value, box in ticks.items())
    ends = page.locator(".board .span").last.evaluate(
        "line => [line.x1, line.x2].map(x => x.baseVal.value + line.parentNode.getBoundingClientRect().x)"
    )
    drawn = [least + (x - left) / (right - left) * (most - least) for x in ends]
    assert drawn == pytest.approx([0.4524, 0.6439], abs=0.005)  # 55 of 100


def test_the_snippet_verifies_on_a_page_of_another_origin(page, site, tmp_path):
    url, _, runs = site
    page.goto(f"{url}records/{runs['best'].id}.html")
    snippet = page.locator(".snippet code").first.text_content()
    assert "site.invalid" not in page.locator(".embeds").text_content()
    (tmp_path / "index.html").write_text(f"<!doctype html>{snippet}")
    with serving(tmp_path) as other:
        page.goto(other)
        assert page.wait_for_selector("eval-badge[verdict]").get_attribute("verdict") == "verified"


def test_the_verify_page_tells_a_true_record_from_an_altered_one(page, site, tmp_path):
    url, folder, runs = site
    true = folder / f"records/{runs['steady'].id}.json"
    (tmp_path / "altered.json").write_text(true.read_text().replace("0.8400", "0.9400"))
    page.goto(f"{url}verify.html")
    page.set_input_files("#verify-files", [true, tmp_path / "altered.json"])
    page.locator(".verdict").nth(1).wait_for()
    assert [each.get_attribute("data-verdict") for each in page.locator(".verdict").all()] == [
        "verified",
        "rejected",
    ]
