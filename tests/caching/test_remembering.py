from pathlib import Path

import xp


def count_words(path, unit=" "):
    with Path("calls").open("a") as calls:
        calls.write("x")
    return len(path.read_text().split(unit))


def test_work_is_repeated_only_for_other_arguments_or_other_content():
    path = Path("words.txt")
    path.write_text("a b")
    assert [xp.remember(count_words, path) for _ in range(2)] == [2, 2]
    assert Path("calls").read_text() == "x"
    assert xp.remember(count_words, path, unit=",") == 1
    path.write_text("a b c")
    assert xp.remember(count_words, path) == 3
