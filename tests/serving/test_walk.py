"""The manual's walk through the bike data, and what it says happens."""

import json
import re
import shlex
from pathlib import Path

from typer.testing import CliRunner

from support import ROOT, shared_data, write
from xp.cli.main import app


def test_a_model_is_retrained_promoted_watched_and_rolled_back():
    Path("bike").symlink_to(shared_data("bike"))
    page, said = (ROOT / "docs/serving.md").read_text(), {}
    for language, code in re.findall(r"^```(\w*)\n(.*?)^```", page, re.MULTILINE | re.DOTALL):
        if language == "python":
            exec(code, {})
        elif language == "yaml":
            write("bike.yaml", code)
        for line in code.splitlines() if language == "sh" else ():
            arguments = shlex.split(line, comments=True)[1:]
            result = CliRunner().invoke(app, [*arguments, "--json"])
            assert result.exit_code == line.endswith("exit status 1"), (line, result.output)
            said[" ".join(arguments[:2])] = json.loads(result.stdout)

    scored = said["score bike@champion"]
    assert (scored["rows"], scored["seen_rows"]) == (743, 0) and scored["standard_error"] > 0
    assert said["promote bike/2"]["comparison"]["verdict"] == "better"
    assert said["promote bike/3"]["comparison"]["verdict"] == "worse"
    drifted = [each for each in said["check bike@champion"]["findings"] if each["status"] == "warn"]
    assert drifted[0]["names"] == ["temp"]
    assert any("Drift in 'temp'" in note for note in said["predict bike@champion"]["notes"])
    history = said["models bike"]["history"]
    assert [(move["action"], move["to"]) for move in history] == [
        ("promote", 1),
        ("promote", 2),
        ("rollback", 1),
    ]
    assert history[1]["on"].endswith("april.csv") and not history[1]["forced"]
