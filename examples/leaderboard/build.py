"""Evaluate eight scikit-learn models on the demo's digits, and export the site: `python build.py FOLDER`.

It needs scikit-learn here, to work out what each submission claims. The runs pin the same versions.
"""

import shutil
import subprocess
import sys
from importlib.metadata import requires, version
from importlib.resources import files
from pathlib import Path

from model.predict import MODELS, training_set
from packaging.requirements import Requirement
from sklearn.model_selection import cross_val_score

BROKEN = ("extra-trees-unseeded", "multinomial-naive-bayes")


def pins(name):
    """An installed package and all that it needs, as lines of a requirements file."""
    needs = [need.name for need in map(Requirement, requires(name) or ()) if not need.marker]
    return {f"{name}=={version(name)}\n"}.union(*map(pins, needs))


def main(folder):
    def evaluator(*arguments, check=True):
        subprocess.run(
            [sys.executable, "-m", "evaluator", "--home", folder / "home", *arguments], check=check
        )

    def git(*arguments):
        identity = ["-c", "user.name=example", "-c", "user.email=example@example.org"]
        subprocess.run(["git", "-C", repository, *identity, *arguments], check=True)

    benchmark = shutil.copytree(str(files("evaluator.demo") / "benchmark"), folder / "benchmark")
    manifest = benchmark / "benchmark.toml"
    manifest.write_text(manifest.read_text().replace('label = "digit"', 'label = "digit"\ndomain = "digit"'))
    evaluator("init", "--name", "example.org/evals")
    evaluator("benchmark", "add", benchmark)

    repository = folder / "model"
    repository.mkdir()
    shutil.copy(Path(__file__).parent / "model/predict.py", repository)
    (repository / "requirements.txt").write_text("".join(sorted(pins("scikit-learn"))))
    git("init", "--quiet")
    for name, model in MODELS.items():
        (repository / "submission.toml").write_text(
            f'command = ["python", "predict.py", "{name}"]\nrequirements = "requirements.txt"\n'
            f'[model]\nname = "{name}"\n'
        )
        git("add", ".")
        git("commit", "--quiet", "--message", f"Submit {name}")
        options = ["--submitter", "baselines", "--output", folder / f"{name}.json"]
        if name not in BROKEN:
            # The claim is what its author would know: the score in cross-validation on the training set.
            expected = cross_val_score(model, *training_set(benchmark / "train")).mean()
            options += ["--claim", f"accuracy={expected:.2f}"]
        evaluator("run", "digits", repository, *options, check=name not in BROKEN)
    evaluator("benchmark", "audit", "digits")
    evaluator("benchmark", "stats", "digits")
    evaluator("export", folder / "site")
    print(f"Open {folder / 'site/index.html'}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute())
