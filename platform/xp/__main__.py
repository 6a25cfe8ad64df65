from xp.cli.main import app

app(prog_name="xp")
