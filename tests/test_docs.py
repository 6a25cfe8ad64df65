"""The manual's examples work.

In the pages about the platform, `sh` and `python` blocks are run in order, and a block that starts
with a file's name is written to that file. A family's commands run on its sample, with two
folds and little training, except those that need a landmark library's weights.
"""

import json
import re
import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest
from typer.testing import CliRunner

import xp
from support import ROOT, lay_out, need, write
from xp.cli.main import app
from xp.config.recipe import Recipe

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXECUTED = ["README", "tutorial", "experiments", "runs", "results", "tuning", "cluster"]
NEWER = ["folds", "models", "metrics", "store", "reports", "notebooks"]  # than the release
FAMILIES = ["check", "tabular", "lipreading", "question-pairs", "reply-ranking", "knowledge-graphs"]
RELEASE = "ea02284"
SHORTENED = ("model.epochs", "estimator.epochs", ".n_estimators")
NEED_WEIGHTS = ("crop=dlib", "crop=face-alignment")


def blocks(page):
    """Of today's page, or with a commit, as in `tutorial@ea02284`, of a release's."""
    page, _, commit = page.partition("@")
    text = PAGES[page].read_text()
    if commit:
        show = ["git", "show", f"{commit}:{PAGES[page].relative_to(ROOT)}"]
        shown = subprocess.run(show, cwd=ROOT, capture_output=True, text=True)
        need(shown.returncode == 0, f"git does not have the release {commit} here")
        text = shown.stdout
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def commands(code):
    lines = (line.removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("xp ")]


@pytest.mark.parametrize("page", [*EXECUTED, *NEWER, *(f"{page}@{RELEASE}" for page in EXECUTED)])
def test_the_examples_run(page):
    lay_out()
    ran = 0
    for language, code in blocks(page):
        if file := re.match(r"# (\S+\.(py|yaml))\n", code):
            write(file[1], code)
        elif language == "python":
            exec(code, {})
        for arguments in commands(code) if language == "sh" else ():
            result = CliRunner().invoke(app, arguments)
            assert result.exit_code == 0 and result.stdout, (arguments, result.stderr)
            ran += 1
    assert ran


def test_the_tutorial_reaches_an_experiment_of_ones_own_in_under_25_lines():
    steps = [code for language, code in blocks("tutorial") if language != "text"][:3]
    assert "xp run churn" in steps[-1] and "".join(steps).count("\n") < 25


@pytest.mark.parametrize("page", FAMILIES)
def test_a_familys_commands_run_on_its_sample(page):
    write("dialogues.txt", "как дела ?\nвсё хорошо .\nа у тебя ?\n\n" * 5)
    latest, ran = None, 0
    for name, *arguments in (each for _, code in blocks(page) for each in commands(code)):
        options = dict(pairwise(arguments))
        if name in ("run", "check"):
            recipe = Recipe.of(arguments[0], options.get("--preset"))
            keys = [key for key in recipe.parameters() if key.endswith(SHORTENED)]
            arguments += ["--folds=2", *(f"--set={key}=1" for key in keys)]
        if "--data" in options:
            shutil.rmtree(options["--data"], ignore_errors=True)
            Path(options["--data"]).mkdir()
            if isinstance(recipe.task, xp.Table):
                lay_out(folder=options["--data"])
            else:
                recipe.task.write_sample(Path(options["--data"]))
        if options.get("--set") in NEED_WEIGHTS:
            assert recipe.resolve("crop")
            continue
        arguments = [latest if each == "RUN" else each for each in arguments]
        result = CliRunner().invoke(app, [name, *arguments, "--json"])
        assert result.exit_code == 0, (arguments, result.stdout, result.stderr)
        latest, ran = json.loads(result.stdout).get("run_id", latest), ran + 1
    assert ran > 1


@pytest.mark.parametrize("page", ["knowledge-graphs", "question-pairs", "reply-ranking"])
def test_the_experiment_on_a_familys_released_page_runs(page):
    (code,) = (code for _, code in blocks(f"{page}@{RELEASE}") if "@xp.register" in code)
    write("experiments/own.py", f"import xp\n{code}")
    assert xp.run(re.search(r'register\("(.*)"', code)[1], folds=2).submission.exists()


def test_the_commands_of_pretrained_models_name_real_keys_and_their_example_runs():
    for language, code in blocks("pretrained"):
        for _, name, *arguments in commands(code):
            pairs = (value for option, value in pairwise(arguments) if option == "--set")
            Recipe.of(name).with_settings(dict(each.split("=") for each in pairs)).check()
        if language == "python":
            write("experiments/claims.py", code)
    rows = [f"{n},it is {n} now,it is {n + n % 2} now,{n % 2}" for n in range(20)]
    write("data/train.csv", "\n".join(["id,evidence,claim,verdict", *rows]))
    small = {"encoder": "all-MiniLM-L6-v2", "layers": 1}
    assert len(xp.run("claims", "data", settings=small, folds=2).fold_scores) == 2


def test_every_page_with_commands_is_run():
    with_commands = {page for page in PAGES for _, code in blocks(page) if commands(code)}
    assert with_commands == {
        *EXECUTED,
        *NEWER,
        *FAMILIES,
        "serving",
        "pretrained",
    }  # see their tests


def test_links_lead_somewhere():
    for path in PAGES.values():
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", path.read_text()):
            linked = path.parent / target if target else path
            assert linked.exists(), (path.name, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                slugs = [
                    re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
                ]
                assert anchor in slugs, (path.name, anchor)


def test_the_reference_lists_every_command_and_only_real_names():
    text = PAGES["reference"].read_text()
    listed = CliRunner().invoke(app, ["--help"]).stdout.partition("Commands:")[2]
    assert set(re.findall(r"^\| `xp (\w+)", text, re.M)) == set(
        re.findall(r"^  (\w+)", listed, re.M)
    )
    assert set(re.findall(r"`(\w+)`", text.partition("## Building blocks")[2])) <= {"xp", *dir(xp)}
