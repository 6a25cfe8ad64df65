"""Generated dialogues in the contest's files, for demonstrations, tests and timing."""

from pathlib import Path

import numpy as np

_TOPICS = {
    "поезд": ["билет", "вокзал", "вагон"],
    "ужин": ["суп", "хлеб", "чайник"],
    "фильм": ["актёр", "сюжет", "экран"],
    "врач": ["рецепт", "градусник", "укол"],
    "дождь": ["зонт", "плащ", "ветер"],
    "матч": ["мяч", "тренер", "счёт"],
}
_OPENINGS = ["", "", "привет .", "послушай , это важно !", 'он сказал " нет " .', "уже 10 часов ."]
_QUESTIONS = ["как тебе {} ?", "а где же {} ?", "ты помнишь тот {} ?", "вы видели {} ?"]
_ANSWERS = ["да , но мне нужен {} .", "нет , сначала {} !", "я думала , что это {} .", "а {} ?"]
_SHRUGS = ["не знаю .", "может быть .", "ладно .", "что ?"]


def write(folder: Path, contexts: int = 120, seed: int = 0) -> None:
    """A good reply keeps to the topic, a neutral one shrugs, and a bad one strays or echoes."""
    rng = np.random.default_rng(seed)
    train, answers = (
        [row for number in numbers for row in _context(number, rng)]
        for numbers in (range(contexts), range(contexts, contexts + contexts // 4))
    )
    public = [row[:-2] for row in answers]
    for name, rows in [("train", train), ("public", public), ("answers", answers)]:
        text = "".join("\t".join(row) + "\n" for row in rows)
        (folder / f"{name}.tsv").write_text(text, encoding="utf-8", newline="")


def _context(number: int, rng: np.random.Generator) -> list[list[str]]:
    topic, other = rng.choice(list(_TOPICS), 2, replace=False)
    lines = [*sorted(rng.choice(_OPENINGS, 2), key=bool), rng.choice(_QUESTIONS).format(topic)]
    rows = []
    for reply_id in range(1 if number % 20 == 0 else 6):
        good, stray = (rng.choice(_ANSWERS).format(rng.choice(_TOPICS[t])) for t in (topic, other))
        replies = [(good, "good"), (rng.choice(_SHRUGS), "neutral")]
        replies += [(stray, "bad"), (lines[2], "bad")]
        reply, label = replies[rng.choice(4, p=[0.4, 0.2, 0.3, 0.1])]
        if rng.random() < 0.1:
            label = rng.choice(["good", "neutral", "bad"])
        confidence = f"{rng.uniform(0.5, 1):.3f}"
        rows.append([str(number), *lines, str(reply_id), reply, label, confidence])
    return rows
