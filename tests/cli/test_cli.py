import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

import xp
from support import XP, command, lay_out, write
from xp.cli.main import app


def test_help_imports_nothing_heavy():
    code = "import sys, xp.cli.main as m\n"
    code += "m.app(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "Commands:" in loaded
    assert not {"mlflow", "torch", "pandas", "numpy", "sklearn"} & set(loaded.split())


def test_completion_offers_experiments_without_running_their_files():
    write(
        "experiments/slow.py",
        'import xp\nraise SystemExit(9)\n@xp.register("tab-mine")\nclass A: ...',
    )
    asked = {"_XP_COMPLETE": "complete_bash", "COMP_WORDS": "xp run tab", "COMP_CWORD": "2"}
    offered = subprocess.run(XP, env=os.environ | asked, capture_output=True, text=True).stdout
    assert {"tab-mine", "tabular-lightgbm"} <= set(offered.split())


def test_json_is_alone_on_standard_output_whatever_the_experiment_prints():
    created = xp.new("loud").path
    created.write_text(created.read_text() + "import os; print('python'); os.write(1, b'C')")
    result = command("run", "loud", "--data", lay_out(), "--folds", 2, "--out", "answers.txt")
    assert {"run_id", "metric", "score", "fold_scores", "submission"} <= set(result)
    assert result["submission"].endswith("answers.txt")


@pytest.mark.parametrize(
    "arguments",
    [
        "run nothing",
        "run tabular-lightgbm --set x",
        "run tabular-lightgbm --data none",
        "score a --answers b",
    ],
)
def test_bad_input_exits_with_2_and_one_message(arguments):
    result = CliRunner().invoke(app, arguments.split())
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: ") and "Traceback" not in result.stderr


def test_mlflows_telemetry_is_off_unless_the_user_turns_it_on():
    code = "import xp.tracking, mlflow.environment_variables as v\n"
    code += "print(v.MLFLOW_DISABLE_TELEMETRY.get())"
    clean = {key: value for key, value in os.environ.items() if not key.startswith("MLFLOW")}
    assert subprocess.check_output([sys.executable, "-c", code], env=clean, text=True) == "True\n"


def test_every_public_name_loads_whichever_is_asked_for_first():
    check = "import xp; xp.devices.select, xp.bags.unit; [getattr(xp, name) for name in xp.__all__]"
    subprocess.run([sys.executable, "-c", check], check=True)
