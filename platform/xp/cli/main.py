"""The `xp` command. Nothing heavy is imported until a command runs."""

import typer

from xp.cli import experiment_commands, result_commands

app = typer.Typer(
    help="From a folder of data to a checked submission or a promoted model.",
    no_args_is_help=True,
    rich_markup_mode=None,  # rich would double the time of --help
    pretty_exceptions_enable=False,
)
app.add_typer(experiment_commands.app)
app.add_typer(result_commands.app)
