"""Real git repositories for tests."""

import os
import subprocess
from pathlib import Path

# Fixed authorship and dates make a commit's id depend on its content alone.
GIT_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    **{
        f"GIT_{role}_{key}": value
        for role in ("AUTHOR", "COMMITTER")
        for key, value in (("NAME", "team-a"), ("EMAIL", "team-a@example.org"), ("DATE", "1700000000 +0000"))
    },
}


def git(folder, *arguments, stdin=b""):
    """Run git in `folder`, untouched by the user's settings, and return what it prints."""
    done = subprocess.run(
        ["git", "-C", folder, *arguments],
        input=stdin,
        capture_output=True,
        env={"PATH": os.environ["PATH"], **GIT_SETTINGS},
    )
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return os.fsdecode(done.stdout).strip()


def write(folder, files):
    """Write `{path: text or bytes}` under `folder`; None deletes the file. Returns the folder."""
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        path = folder / name
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def commit(folder, files):
    """Write `files`, commit all that `folder` holds, and return the commit's id. Makes the repository."""
    folder = write(folder, files)
    if not (folder / ".git").exists():
        git(folder, "init", "--quiet", "--initial-branch=main", "--template=")
    git(folder, "add", "--all")
    git(folder, "commit", "--quiet", "--allow-empty", "--message=Change the model")
    return git(folder, "rev-parse", "HEAD")
