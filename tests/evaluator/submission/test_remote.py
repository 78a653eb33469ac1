import base64
import os
import subprocess
from functools import partial

import pytest

from evaluator.errors import Refusal
from evaluator.submission.remote import Remote
from tests.evaluator.submission.support import Handler, serving
from tests.repos import git, write


class GitServer(Handler):
    """git's own HTTP back end, behind a password."""

    def respond(self):
        if self.headers["Authorization"] != "Basic " + base64.b64encode(b"team-a:s3cret").decode():
            return self.answer(401, headers={"WWW-Authenticate": "Basic"})
        path, _, query = self.path.partition("?")
        variables = {
            "PATH": os.environ["PATH"],
            "GIT_PROJECT_ROOT": self.directory,
            "GIT_HTTP_EXPORT_ALL": "1",
            "GIT_PROTOCOL": self.headers.get("Git-Protocol", ""),
            "REQUEST_METHOD": self.command,
            "PATH_INFO": path,
            "QUERY_STRING": query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
        }
        request = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        output = subprocess.run(
            ["git", "http-backend"], input=request, env=variables, capture_output=True
        ).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
        return self.answer(int(headers.pop("Status", "200")[:3]), body, headers)


@pytest.fixture
def host(desk):
    with serving(partial(GitServer, directory=desk.folder)) as server:
        yield server.url.removeprefix("http://")


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_any_revision_is_fetched_and_the_password_is_not_recorded(desk, host, object_format):
    git(desk.folder, "init", f"--object-format={object_format}", "--initial-branch=main", "repo")
    first = desk.commit({"data": "1"})
    git(desk.repo, "tag", "--annotate", "v1", "--message=The first")
    last = desk.commit({"data": "2"})
    git(desk.repo, "branch", first)  # a branch named like the other commit
    expected = {"HEAD": last, "main": last, "v1": first, first: first, first[:9]: first, "HEAD~1": first}
    for revision, sha in expected.items():
        source = desk.prepare(f"http://team-a:s3cret@{host}/repo", revision=revision).source
        assert (source.commit, source.repository) == (sha, f"http://{host}/repo")


def test_a_server_of_plain_files_will_do(desk):
    sha = desk.commit()
    git(desk.repo, "update-server-info")
    with serving(partial(Handler, directory=desk.repo)) as server:
        assert desk.prepare(f"{server.url}/.git").source.commit == sha


def test_no_refusal_repeats_a_credential(desk, host):
    desk.commit()
    git(desk.folder, "init", "empty")
    for url, cause in {
        f"http://team-a:s3cret-wrong@{host}/repo": "Authentication failed",
        f"http://s3cret@{host}/repo": "terminal prompts disabled",
        f"http://team-a:s3cret@{host}/absent?token=s3cret2": "Cannot fetch",
        f"http://team-a:s3cret@{host}/empty": "has no commits",
        f"http://team-a:s3cret@{host}/repo": "has no commit 'absent'",
    }.items():
        message = desk.refusal(url, revision="absent")
        assert cause in message
        assert "s3cret" not in message


def test_ssh_goes_through_the_operators_own_command(desk, monkeypatch):
    sha = desk.commit()
    # Stands in for ssh: it runs the server's half here, and opens no connection.
    ssh = write(desk.folder, {"ssh": f'for last; do :; done; cd {desk.folder}; eval "$last"\n'}) / "ssh"
    monkeypatch.setenv("GIT_SSH_COMMAND", f"sh {ssh}")
    source = desk.prepare("git@example.org:repo").source
    assert (source.commit, source.repository) == (sha, "example.org:repo")


@pytest.mark.parametrize(
    ("url", "address"),
    [
        ("https://example.org/a/b.git", "https://example.org/a/b.git"),
        ("https://s3cret@example.org:8443/a?key=s3cret#s3cret", "https://example.org:8443/a"),
        ("https://a@example.org:s3cret@example.org/a", "https://example.org/a"),
        ("ssh://git@[2001:db8::1]:22/a", "ssh://[2001:db8::1]:22/a"),
    ],
)
def test_an_address_holds_no_credential(url, address):
    assert Remote.parse(url).address == address
    assert "s3cret" not in repr(Remote.parse(url))


@pytest.mark.parametrize(
    "url",
    [
        "ext::sh -c s3cret",
        "fd::3",
        "helper://example.org/s3cret",
        "--upload-pack=s3cret:x",
        "-oProxyCommand=s3cret@example.org:a",
        "ssh://-oProxyCommand=s3cret/a",
        "ssh://-oProxyCommand=s3cret@example.org/a",
        "example.org:--s3cret",
        "team-a:s3cret@example.org/a",
        "https://team-a:123/s3cret@example.org/a",
        "https://example.org/a\ns3cret",
    ],
)
def test_helpers_options_and_unclear_credentials_are_refused_unrepeated(url):
    with pytest.raises(Refusal) as caught:
        Remote.parse(url)
    assert "s3cret" not in str(caught.value)
