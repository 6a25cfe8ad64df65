"""The command line: thin Typer functions over `xp.api`."""
