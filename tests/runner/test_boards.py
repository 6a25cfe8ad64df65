import xp
from support import client, experiment, lay_out


def test_a_run_joins_the_board_that_an_older_version_named_otherwise():
    data = lay_out()
    for name, settings in [("grouped", {"group": "noise"}), ("old", {})]:
        old = xp.run(experiment(), data, folds=2, name=name, settings=settings)
        client().set_tag(old.run_id, "xp.board", name.ljust(16, "0"))

    xp.run(experiment(), data, folds=2, name="new", settings={"ignore": "city"})

    boards = [sorted(run.name for run in board.runs) for board in xp.list_runs().boards]
    assert sorted(boards) == [["grouped"], ["new", "old"]]
