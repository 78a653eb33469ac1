import gzip
import os
import subprocess

import pytest

from evaluator.service.client import Client
from tests.evaluator.service.support import SUBMISSIONS, batch, detail, evaluated, post
from tests.evaluator.submission.support import Handler
from tests.evaluator.submission.support import serving as mock_server
from tests.repos import commit, git, write
from tests.serving import serving, serving_apart
from tests.world import EVALUATOR, World, evaluator, predictor


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    world = World(tmp_path_factory.mktemp("served"))
    world.add()
    with serving(world, uploads_per_hour=1000) as served:
        yield served


@pytest.fixture
def world(server):
    return server.world


def test_from_serve_to_a_verified_record_badge_and_log(tmp_path):
    world = World(tmp_path)
    world.add()
    repository = world.repository(files={"old-secret.txt": "only in the history"})
    head = commit(repository, {"old-secret.txt": None})
    assert world.sandbox
    with serving_apart(world) as server:
        # The submitter's machine has no home, and no sandbox that works.
        elsewhere = {"EVALRECORD_TOKEN": server.token(), "EVALRECORD_SANDBOX": "none"}
        elsewhere["EVALRECORD_HOME"] = str(tmp_path / "none")
        command = [*EVALUATOR, "submit", server.url, "parity", repository, "--claim", "accuracy=1"]
        done = subprocess.run(
            command, cwd=tmp_path, env=os.environ | elsewhere, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        assert "server's own keys" in done.stderr
        assert not (tmp_path / "none").exists()

        verdict = world.verify(world.record, "--commit", head, "--json").expect(0).json
        assert verdict["results"]["metrics"][0]["value"] == "1.0000"
        assert verdict["results"]["claims"][0]["verdict"] == "confirmed"
        assert world.predicates()[1]["submitter"] == "team-a"
        [row] = server.http.get(SUBMISSIONS, headers=server.bearer()).json()["items"]
        world.verify(f"{server.url}/badges/{row['evaluation']}.svg").expect(0)
        world.verify(f"{server.url}/records/{row['evaluation']}.json", "--online", server.url).expect(0)
        world.verify("log", server.url).expect(0)
        server.process.terminate()
        assert server.process.wait() == 0
    stored = [path.read_bytes() for path in world.home_path.rglob("*") if path.is_file()]
    assert not any(b"only in the history" in data or server.token().encode() in data for data in stored)


def test_a_remote_run_is_the_same_experiment_as_a_local_one(server, world):
    repository = world.repository(
        files={"model/run.py": predictor(), "model/copy.py": predictor(), "é b": ""}
    )
    (repository / "link").symlink_to("model")
    (repository / "predict.py").chmod(0o755)
    commit(repository, {})
    weights = write(world.folder / "weights", {"a/b/w.bin": b"\0\1", "a/c": b"\0\1", "config.json": "{}"})
    options = ("--path", "model", "--command", "python run.py", "--model", weights)
    server.submit(repository, *options, "--trust", world.trust).expect(0)
    remote = world.predicates()
    world.run(repository, *options).expect(0)
    local = world.predicates()
    assert remote[0]["experiment"] == local[0]["experiment"]
    assert (remote[1]["source"], remote[1]["model"]) == (local[1]["source"], local[1]["model"])
    assert remote[1]["model"]["weights"]["files"] == 3


def test_a_sha256_repository_can_be_sent(server, world):
    repository = write(world.folder / "sha256", {})
    git(repository, "init", "--quiet", "--object-format=sha256")
    head = commit(repository, {"predict.py": predictor()})
    server.submit(repository, "--command", "python predict.py").expect(0)
    assert len(head) == 64 and world.predicates()[1]["source"]["commit"] == head


def test_the_same_files_get_the_same_record_unless_again(server, world):
    repository = world.repository(predictor(before="# once"))
    first = server.submit(repository).expect(0).json["id"]
    commit(repository, {})
    repeated = server.submit(repository).expect(0)
    assert repeated.json["id"] == first and "--again" in repeated.err
    assert server.submit(repository, "--again").expect(0).json["id"] != first


@pytest.mark.parametrize(
    ("name", "how", "is_shown"),
    [
        ("hidden", {}, False),
        ("sealed", {"visibility": "public", "more": '[policy]\ndisclosure = "sealed"'}, False),
        ("open", {"visibility": "public"}, True),
    ],
)
def test_a_failure_is_explained_only_if_nothing_is_secret(server, world, name, how, is_shown):
    world.add(name, **how)
    program = "import os, sys; sys.exit('SAW ' + open(os.environ['EVAL_INPUTS']).readline())"
    result = server.submit(world.repository(program), benchmark=name).expect(4)
    listing = server.http.get(SUBMISSIONS, params={"limit": 1}, headers=server.bearer()).text
    assert ("SAW {" in result.err, "SAW {" in listing) == (is_shown, is_shown)
    assert "SAW" not in result.out + world.record.read_text()


def test_submitters_see_only_their_own_submissions_a_page_at_a_time(server, world):
    who = ("team-b",)
    sent = [post(server, world.repository(f"# {n}"), who=who).json()["submission"] for n in range(3)]
    first = server.http.get(SUBMISSIONS, params={"limit": 2}, headers=server.bearer(*who)).json()
    second = server.http.get(SUBMISSIONS + first["next"], headers=server.bearer(*who)).json()
    assert [row["submission"] for row in first["items"] + second["items"]] == sent[::-1]
    assert second["next"] is None
    for path in (sent[0], f"{sent[0]}/record"):
        detail(server.http.get(f"{SUBMISSIONS}/{path}", headers=server.bearer()), 404)
    evaluated(server, {"submission": sent[-1]}, who)


def test_the_server_recomputes_every_id(server, world):
    repository = world.repository(predictor(before="# genuine"))
    whole, size = batch(repository), world.log_size
    for old, new in ((b"genuine", b"changed"), (b"Change the model", b"Change the modal")):
        forged = gzip.compress(whole.replace(old, new))
        assert "damaged or forged" in detail(post(server, repository, content=forged), 422)
    assert "lacks the git object" in detail(post(server, repository, commit="0" * 40), 422)
    assert world.log_size == size


def test_knowing_the_id_of_a_stored_tree_gives_no_use_of_it(server, world):
    repository = world.repository(predictor(before="# private"))
    world.run(repository).expect(0)
    only_the_commit = gzip.compress(batch(repository, "HEAD"))
    assert "lacks the git object" in detail(post(server, repository, content=only_the_commit), 422)


def test_a_link_out_of_the_commit_tells_nothing_of_the_servers_files(server, world):
    repository, answers = world.repository(), set()
    for target in (world.trust, world.home_path / "absent"):
        (repository / "submission.toml").unlink()
        (repository / "submission.toml").symlink_to(target)
        commit(repository, {})
        answers.add(detail(post(server, repository), 422))
    assert len(answers) == 1 and "leads out of the commit" in answers.pop()


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"plain",
        gzip.compress(b"x" * 500),
        gzip.compress(b"a" * 40 + b" blob 99\nshort\n"),
        gzip.compress(b"x")[:-4],
    ],
    ids=["empty", "not gzip", "not objects", "short object", "cut off"],
)
def test_a_malformed_upload_is_refused(server, world, content):
    assert "upload" in detail(post(server, world.repository(), content=content), 422)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--claim", "acuracy=1"), "Did you mean 'accuracy'"),
        (("--path", "nowhere"), "has no folder 'nowhere'"),
        (("--commit", "v9"), "has no commit 'v9'"),
        (("--environment", "torch"), "no prepared environment 'torch'"),
        (("--command", ""), "must name a program"),
        (("--token", "evr_wrong"), "unknown or revoked"),
        (("--token", "two words"), "A token is needed"),
        (("-o", "/nowhere/record.json"), "Cannot write"),
    ],
)
def test_a_mistake_is_named_and_costs_nothing(server, world, options, said):
    size = world.log_size
    assert said in server.submit(world.repository(), *options).expect(2).err
    assert world.log_size == size


def test_odd_text_beside_a_sound_upload_is_refused(server, world):
    repository = world.repository()
    for text in ("\0", "a\nb", "../..", "/", "\u202e=", "=", "accuracy=1\0", "x" * 2000):
        for name in ("path", "environment", "weights", "claim"):
            detail(post(server, repository, **{name: text}), 422)
    detail(post(server, repository, command=["python", "\0"]), 422)
    detail(post(server, repository, weights=git(repository, "rev-parse", "HEAD")), 422)


def test_an_unknown_benchmark_is_404_and_a_frozen_one_409(server, world):
    repository = world.repository()
    assert "Did you mean 'parity'" in detail(post(server, repository, benchmark="party"), 404)
    world.add("closed")
    world.evaluator("benchmark", "freeze", "closed").expect(0)
    assert "frozen" in detail(post(server, repository, benchmark="closed"), 409)


@pytest.mark.parametrize(("name", "period"), [("total", ""), ("daily", 'period = "1d"')])
def test_a_spent_budget_is_429_with_the_wait_if_there_is_one(server, world, name, period):
    world.add(name, more=f"[policy]\nbudget = 1\n{period}")
    repository = world.repository()
    server.submit(repository, benchmark=name).expect(0)
    refused = post(server, repository, benchmark=name, again=True)
    assert "has used all" in detail(refused, 429)
    wait = refused.headers.get("Retry-After")
    assert 80_000 < int(wait) <= 86_401 if period else wait is None
    assert post(server, repository, benchmark=name).status_code == 200


def test_a_token_is_shown_once_and_can_be_revoked(server, world):
    first, second = (world.evaluator("token", "add", "team-c", "--json").expect(0).json for _ in range(2))

    def works(token):
        return server.http.get(
            "/api/v1/account", headers={"Authorization": f"Bearer {token['token']}"}
        ).is_success

    listed = world.evaluator("token", "list").expect(0).out
    assert (
        first["id"] in listed
        and first["token"] not in listed + world.evaluator("token", "list", "--json").out
    )
    world.evaluator("token", "revoke", first["id"]).expect(0)
    assert (works(first), works(second)) == (False, True)
    world.evaluator("token", "revoke", "team-c").expect(0)
    assert not works(second)
    assert "No token has" in world.evaluator("token", "revoke", "%").expect(2).err
    assert "cannot name" in world.evaluator("token", "add", "a\x1b[2J").expect(2).err
    assert "worker's token" in detail(post(server, world.repository(), who=("w", "--worker")), 403)
    anonymous = server.http.post(SUBMISSIONS)
    assert "needs a token" in detail(anonymous, 401) and anonymous.headers["WWW-Authenticate"] == "Bearer"


def test_pinned_keys_beat_the_servers_own(server, world, tmp_path):
    impostor = World(tmp_path)  # the same name, and other keys
    assert (
        server.submit(world.repository(), "--trust", impostor.trust).expect(1).json["verdict"] == "rejected"
    )


def test_an_authentic_record_of_something_else_is_rejected(server, world, monkeypatch):
    server.submit(world.repository()).expect(0)
    other, send = world.record.read_bytes(), Client.send
    monkeypatch.setattr(
        Client,
        "send",
        lambda self, verb, path, **how: other if "/record" in path else send(self, verb, path, **how),
    )
    result = server.submit(world.repository(predictor("0"))).expect(1)
    assert "another submission" in result.json["reason"]


def test_the_token_follows_no_redirect(world):
    class Moved(Handler):
        def respond(self):
            self.answer(307, headers={"Location": f"{self.server.url}/elsewhere"})

    with mock_server(Moved) as mock:
        result = evaluator("submit", mock.url, "parity", ".", "--token", "t", "-o", world.record).expect(2)
    assert "307" in result.err and mock.requests == ["/api/v1/account"]
    misplaced = evaluator("submit", "evr_secret", "parity", ".", "--token", "t", "-o", world.record).expect(2)
    assert "server's address" in misplaced.err and "evr_secret" not in misplaced.err
