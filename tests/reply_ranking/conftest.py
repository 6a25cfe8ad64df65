from pathlib import Path

import pytest

from xp_experiments.reply_ranking import sample


@pytest.fixture
def folder(project):
    folder = project / "data"
    folder.mkdir()
    sample.write(folder, contexts=60)
    return folder


@pytest.fixture
def corpus(project):
    """Dialogues as people write them, in which each question has its own answer."""
    exchanges = [
        "- Где поезд?\n- Вот билет.\n",
        "— Где ужин?\n— Вот суп.\n",
        "Где врач?\nВот рецепт.\n",
        "Где дождь?\nВот зонт.\n",
    ]
    Path("corpus.txt").write_text("\n".join(exchanges * 200), encoding="utf-8")
    return project / "corpus.txt"
