import base64
import json

import pytest

from tests.browser import serving
from tests.in_browser.support import STATIC

# Jobs and results cross as one JSON text each, which is far quicker than as values.
_VERIFY_ALL = """async (jobs) => {
  const bytes = (text) => {
    const [binary, array] = [atob(text), new Uint8Array(text.length)];
    for (let at = 0; at < binary.length; at++) array[at] = binary.charCodeAt(at);
    return array.subarray(0, binary.length);
  };
  const results = [];
  for (const { data, trust, pad_to, ...demands } of JSON.parse(jobs)) {
    const file = pad_to ? atob(data).padEnd(pad_to) : bytes(data);
    const options = { trust: trust && bytes(trust), ...demands };
    const { verdict, reason, record } = await evalrecord.verify(file, options);
    const score = record?.results?.metrics[0].value ?? null;
    results.push({ verdict, reason, score, fingerprint: record?.fingerprint ?? null });
  }
  return JSON.stringify(results);
}"""


@pytest.fixture
def script(page):
    """Gives the script's verdicts on a list of jobs: `data`, `trust`, and any demands."""

    def encoded(job):
        return {k: base64.b64encode(v).decode() if isinstance(v, bytes) else v for k, v in job.items()}

    def verify_all(jobs):
        results = json.loads(page.evaluate(_VERIFY_ALL, json.dumps([encoded(job) for job in jobs])))
        crashes = [result["reason"] for result in results if "browser cannot check" in result["reason"]]
        assert not crashes
        return results

    with serving(STATIC) as url:
        page.goto(url)
        page.add_script_tag(url=f"{url}/eval-badge.js")
        yield verify_all
