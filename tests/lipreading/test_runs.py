"""Whole runs."""

import shutil
import subprocess
import sys

import cv2
import pandas as pd
import pytest

import xp
from support import all_runs, artifact, out_of_fold
from xp_experiments.lipreading import sample

EXTRAS = ["dlib", "face_alignment", "rapidfuzz", "pymorphy3", "fasttext", "distributed"]


def run(data, **options):
    return xp.run("lipreading-final", data, **{"preset": "quick", "folds": 2} | options)


@pytest.mark.renders
def test_a_run_with_empty_clips_and_speakers(data):
    names = [clip.name for clip in (data / "hack_lip_train").iterdir()]
    (data / "speakers.txt").write_text("".join(f"{n}\t{i % 2}\n" for i, n in enumerate(names)))
    (data / "hack_lip_test/007").mkdir()
    (data / "hack_lip_test/008.mp4").touch()

    result = run(data)

    submission = pd.read_csv(result.submission, header=None, dtype=str, index_col=0)[1]
    assert set(submission.index) == {clip.stem for clip in (data / "hack_lip_test").iterdir()}
    assert submission.str.fullmatch(r"\d{3}").all()
    assert "Guessed the label of 2 empty test clips (007, 008)." in result.notes
    assert out_of_fold(result).groupby("group")["fold"].nunique().tolist() == [1, 1]
    for plot in ["crops_hack_lip_train", "crops_hack_lip_test", "confusion", "calibration"]:
        assert cv2.imread(str(artifact(result.run_id, f"plots/{plot}.png"))).std() > 0
    (logged,) = [each for each in all_runs() if each.info.run_id == result.run_id]
    assert logged.data.metrics["filled_frames.hack_lip_train"] == 0


def test_crops_are_cached_by_content(data):
    run(data)
    moved = shutil.move(data, data.with_name("moved"))
    assert not run(moved).computed
    assert not any("features" in step for step in run(moved, seed=1).computed)

    frame = next(moved.glob("hack_lip_train/*/1.png"))
    cv2.imwrite(str(frame), 255 - cv2.imread(str(frame)))
    assert "features.clips" in run(moved).computed


@pytest.mark.parametrize("split", ["train", "test"])
def test_an_unreadable_frame_leaves_no_submission(data, project, split):
    frame = next(data.glob(f"hack_lip_{split}/*/2.png"))
    frame.write_bytes(b"not a picture")
    with pytest.raises(xp.InputError, match=f"Cannot read {frame}"):
        run(data, out="out.csv")
    assert not (project / "out.csv").exists()


def test_words_are_learnt_and_scored(project):
    sample.write(project / "data", "lip", ["ad", "cb"], train=24, test=10)
    result = xp.run("lipreading-words", "data", folds=2, settings={"model.epochs": 20})
    assert xp.score(result.run_id, "data/answers.csv").score == 1


def test_the_original_runs_at_a_small_size(data):
    small = {"height": 16, "width": 24, "widths": "4,4,8,8", "model.epochs": 1}
    assert len(run(data, preset="original", settings=small).fold_scores) == 2


def test_no_extra_is_needed(data):
    script = f"""
import sys
sys.modules.update(dict.fromkeys({EXTRAS}))
import xp
xp.run("lipreading-final", "data", preset="quick", folds=2, out="out.csv")
xp.run("lipreading-final", "data", settings={{"crop": "dlib"}})
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (data.parent / "out.csv").exists(), done.stderr
    assert done.stderr.strip().endswith('pip install ".[dlib]"')
