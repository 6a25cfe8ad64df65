from pathlib import Path

import pytest

import xp
from xp.config.files import Config, read_config


def read(text):
    Path("config").write_bytes(text.encode())
    return read_config(Path("config"))


@pytest.mark.parametrize(
    "text",
    [
        "preset: quick\nmodel:\n  num_leaves: 8\n",
        "\ufeffPreset: quick\r\n\r\nmodel:\r\n\tnum_leaves: 8",
        "```yaml\npreset: quick\nmodel:\n\xa0\xa0num_leaves: 8\n```\n",
        '{\n\t"preset": "quick",\n\t"model": {"num_leaves": 8}\n}',
    ],
)
def test_a_config_reads_the_same_however_it_was_saved(text):
    assert read(text) == Config({"model": {"num_leaves": "8"}}, "quick")


def test_a_config_keeps_its_texts():
    assert read('{"a": "x \u2028", "b": "\\ud83d\\ude00"}').settings == {"a": "x \u2028", "b": "😀"}
    assert read("a: |\n  \xa0x: y").settings == {"a": "\xa0x: y"}
    assert read("a: |\n  x\n  \ty\n").settings == {"a": "x\n\ty\n"}


LAUGHS = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nfolds: 3\nseed: 2\n", "seed is given twice at line 3"),
        ("seed=1\n", "key: value"),
        ("preset: [a]\n", "takes a name"),
        ("a: [1, 2\nb: 3\n", "at line 2"),
        ("a: &a [*a]\n", "recursive"),
        ("a: " + "[" * 5000, "more than 32 levels"),
        (LAUGHS, "aliases written out"),
        ("#" * 1_000_001, "more than 1,000,000 characters"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_config_is_refused_with_the_cause(text, message):
    with pytest.raises(xp.InputError, match=message):
        read(text)
