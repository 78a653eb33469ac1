"""A refused upload leaves nothing behind, and its answer tells nothing of the server."""

import errno
from functools import partial

import tomli_w

from evaluator.home.guard import put_on_hold
from evaluator.home.settings import read_raw_settings, write_settings
from tests.evaluator.service.support import detail, evaluated, post
from tests.evaluator.submission import support
from tests.evaluator.submission.conftest import desk, sandbox  # noqa: F401
from tests.repos import write
from tests.serving import serving
from tests.world import predictor


def kept(world):
    return {path.name for part in ("trees", "memos") for path in (world.home.store.root / part).iterdir()}


def with_package(world):
    return world.repository(
        predictor(before="import tiny"),
        {"requirements.txt": "tiny==1.0"},
        'requirements = "requirements.txt"',
    )


def test_only_a_logged_submission_is_kept(world):
    world.add(more="[policy]\nbudget = 1")
    world.add("closed")
    world.evaluator("benchmark", "freeze", "closed").expect(0)
    with serving(world) as server:
        before = kept(world)
        assert evaluated(server, post(server, world.repository()).json())["outcome"] == "reproduced"
        assert len(kept(world) - before) == 1
        before = kept(world)
        for status, wish in ((422, {"path": "nowhere"}), (409, {"benchmark": "closed"}), (429, {})):
            detail(post(server, world.repository(files={"filler": str(status)}), **wish), status)
            assert kept(world) == before, status
    assert not list((world.home.store.root / "staging").iterdir())
    world.evaluator("check").expect(0)


def test_packages_have_a_limit_and_are_installed_once(world, desk, monkeypatch):  # noqa: F811
    world.add()
    desk.publish(support.wheel("tiny", "1.0", {"tiny.py": "", "tiny.dat": "x" * 50_000}))
    before = kept(world)
    with support.serving(partial(support.Handler, directory=desk.index)) as index:
        monkeypatch.setenv("UV_DEFAULT_INDEX", index.url)
        with serving(world, allow_packages=True, max_packages="40KiB") as server:
            assert "limit of 40 KiB" in detail(post(server, with_package(world)), 413)
        assert kept(world) == before
        with serving(world, allow_packages=True, max_packages="60KiB") as server:
            server.submit(with_package(world)).expect(0)
            monkeypatch.delattr("evaluator.submission.installer.install")
            server.submit(with_package(world), "--again").expect(0)
    world.evaluator("check").expect(0)


def test_the_address_of_the_package_index_is_not_repeated(world, monkeypatch):
    class Broken(support.Handler):
        def respond(self):
            self.answer(500)

    world.add()
    with support.serving(Broken) as index, serving(world, allow_packages=True) as server:
        monkeypatch.setenv("UV_DEFAULT_INDEX", f"{index.url}/ACCESS-TOKEN/simple")  # as some vendors have it
        monkeypatch.setenv("UV_HTTP_RETRIES", "0")
        said = detail(post(server, with_package(world)), 422)
    assert "cannot be installed" in said and "ACCESS-TOKEN" not in said


def test_a_hold_is_503_without_its_reason_whenever_it_begins(world, monkeypatch):
    world.add()
    repository, reason = world.repository(), "/srv/private/checkpoint shows 9 entries"
    with serving(world) as server:
        first = evaluated(server, post(server, repository).json())
        size, prepare = world.log_size, server.jobs.home.clear_to_sign

        def hold_after_the_first_look():
            prepare()
            put_on_hold(world.home_path, reason)

        monkeypatch.setattr(server.jobs.home, "clear_to_sign", hold_after_the_first_look)
        answers = [post(server, repository, again=True) for _ in ("during the upload", "before it")]
        paths = ["/checkpoint", "/healthz", f"/api/v1/submissions/{first['submission']}/record"]
        paths += [f"/{part}".format(first["evaluation"]) for part in ("records/{}.json", "badges/{}.svg")]
        answers += [server.http.get(path, headers=server.bearer()) for path in paths]
        assert [answer.status_code for answer in answers] == [503] * 7
        answers += [server.http.get(path) for path in ("/", f"/records/{first['evaluation']}.html")]
        assert not any("/srv/private" in answer.text for answer in answers)
    assert world.log_size == size


def test_a_full_disk_is_the_operators_trouble(world, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    world.add()
    monkeypatch.setattr("evaluator.submission.source.export", full)
    with serving(world) as server:
        assert "operator" in detail(post(server, world.repository()), 503)


def test_a_prepared_environment_has_no_such_limit(world):
    write(world.folder / "prepared", support.wheel_files("tiny", "1.0"))
    settings = read_raw_settings(world.home_path) | {"environments": {"small": "../prepared"}}
    write_settings(world.home_path, tomli_w.dumps(settings))
    world.add()
    repository = world.repository(predictor(before="import tiny"))
    with serving(world, max_packages=1) as server:
        server.submit(repository, "--environment", "small").expect(0)
        before = kept(world)
        server.submit(repository, "--environment", "small", "--again").expect(0)
    assert kept(world) == before
