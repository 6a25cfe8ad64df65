"""The manual's examples work.

In the pages about the platform, `sh` and `python` blocks are run in order, and a block that starts
with a file's name is written to that file. Everywhere else, commands need real data, so they are
only parsed, down to their experiments, presets and keys.
"""

import re
import shlex
from itertools import pairwise

import pytest
from typer.testing import CliRunner

import xp
from support import ROOT, lay_out, write
from xp.cli.main import app
from xp.experiments.recipe import Recipe

PAGES = {path.stem: path for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
EXECUTED = ["README", "tutorial", "experiments", "runs", "results", "tuning", "cluster"]


def blocks(page):
    return re.findall(r"^```(\w*)\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def commands(code):
    lines = (line.removeprefix("$ ") for line in code.replace("\\\n", " ").splitlines())
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("xp ")]


@pytest.mark.parametrize("page", EXECUTED)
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
    steps = [code for _, code in blocks("tutorial")[:3]]
    assert "xp run churn" in steps[-1] and "".join(steps).count("\n") < 25


@pytest.mark.parametrize("page", sorted(set(PAGES) - set(EXECUTED)))
def test_other_commands_name_real_experiments_presets_and_keys(page):
    for name, *arguments in (each for _, code in blocks(page) for each in commands(code)):
        usage = CliRunner().invoke(app, [name, "--help"]).stdout
        assert all(each in usage for each in arguments if each.startswith("--")), arguments
        if name in ("run", "tune", "check"):
            following = list(pairwise(arguments))
            preset = next((value for option, value in following if option == "--preset"), None)
            recipe = Recipe.of(arguments[0], preset)
            for option, value in following:
                assert option != "--set" or recipe.resolve(value.partition("=")[0])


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
