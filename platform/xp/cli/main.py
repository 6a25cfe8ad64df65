"""The `xp` command. Nothing heavy is imported until a command runs."""

import atexit
import gc

import typer

from xp.cli import experiment_commands, report_commands, result_commands

app = typer.Typer(
    help="From a folder of data to a checked submission or a promoted model.",
    no_args_is_help=True,
    rich_markup_mode=None,  # rich would double the time of --help
    pretty_exceptions_enable=False,
)


@app.callback()
def _collect_less_often() -> None:
    # Importing the libraries makes a million lasting objects. Python's defaults walk them again
    # and again, and once more at exit, which is a quarter of a short command's time.
    gc.set_threshold(200_000, 20, 100)
    atexit.register(gc.freeze)


app.add_typer(experiment_commands.app)
app.add_typer(result_commands.app)
app.add_typer(report_commands.app)
