"""dlib on real faces, and face-alignment as far as it runs without its weights."""

import importlib.util
import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import pytest
import torch

import xp
from support import need, shared_data
from xp.core.context import Report, using
from xp_experiments.lipreading import crops, landmarks
from xp_experiments.lipreading.clips import StoredClip, find_clips
from xp_experiments.lipreading.decoding import decode
from xp_experiments.lipreading.tracking import find_lips, steady_boxes


@pytest.fixture
def dlib():
    need(importlib.util.find_spec("dlib"), "dlib is not installed")
    need(Path(landmarks.DEBIAN_WEIGHTS).exists(), "Debian's libdlib-data is not installed")
    return landmarks.load("dlib", None)


def recording(number, count=10):
    """Whole-face frames during speech, and the nose-to-chin square that the data gives."""
    box = pd.read_table(shared_data("grid") / "boxes.tsv").iloc[number]
    frames = decode(StoredClip(shared_data("grid") / "videos", (f"{box.id}.mp4",)), 100)
    return frames[25 : 25 + count], np.array([box.x, box.y]), box["size"]


@pytest.mark.parametrize("number", [0, 400, 800])
def test_whole_faces_and_nose_to_chin_frames_agree(dlib, number):
    frames, corner, side = recording(number)
    (x, y), zoom = corner, 300 / side
    squares = [cv2.resize(frame[y : y + side, x : x + side], (300, 300)) for frame in frames]

    whole, close = find_lips(frames, dlib), find_lips(squares, dlib) / zoom + corner

    assert np.abs((whole.mean(axis=1) - corner) / side - 0.5).max() < 0.15
    assert np.abs(whole.mean(axis=1) - close.mean(axis=1)).max() < 0.06 * side


def test_a_small_face_is_followed_as_it_moves_and_jumps(dlib):
    frames, _, _ = recording(0)
    moves = np.array([4 * step + 150 * (step > 7) for step in range(10)])
    gaps = [[(200, 200), (move, 600 - move), (0, 0)] for move in moves]
    scene = [np.pad(frame, gap, "edge") for frame, gap in zip(frames, gaps, strict=True)]
    expected = find_lips(frames, dlib).mean(axis=1) + np.c_[moves, np.full(10, 200)]
    boxes = steady_boxes(find_lips(scene, dlib), 1.5, None)
    assert np.abs((boxes[:, :2] + boxes[:, 2:]) / 2 - expected).max() < 15


def test_frames_without_a_face_are_filled_from_their_neighbours(dlib):
    frames, _, _ = recording(0)
    clean = steady_boxes(find_lips(frames, dlib), 1.5, None)
    frames[0] = np.full_like(frames[0], 128)
    frames[5] = np.random.default_rng(0).integers(256, size=frames[5].shape, dtype=np.uint8)
    frames[6] = frames[6][::-1].copy()

    lips = find_lips(frames, dlib)

    assert np.flatnonzero(np.isnan(lips[:, 0, 0])).tolist() == [0, 5, 6]
    assert np.abs(steady_boxes(lips, 1.5, None) - clean).max() < 3


def test_boxes_keep_their_size_and_ignore_speech():
    rng = np.random.default_rng(0)
    outline = np.c_[np.linspace(80, 120, 20), np.tile([95, 105], 10)]
    lips = outline + rng.uniform(-3, 3, (60, 1, 2))
    lips[30, 1, 1] += 10
    boxes, tight = steady_boxes(lips, 2.0, None), steady_boxes(lips, 2.0, margin=20)
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], [[80, 40]] * 60)
    np.testing.assert_allclose(tight[:, 2:] - tight[:, :2], [[60, 40]] * 60)
    assert np.abs(np.diff(boxes, axis=0)).mean() < 0.25


def test_filled_frames_are_counted_and_processes_change_nothing(dlib, project, monkeypatch):
    (project / "clips/blobs").mkdir(parents=True)
    blobs = np.random.default_rng(0).integers(256, size=(8, 8), dtype=np.uint8)
    cv2.imwrite("clips/blobs/1.png", cv2.resize(blobs, (100, 100), interpolation=cv2.INTER_CUBIC))
    shutil.copy(shared_data("grid") / "videos/pbio7a.mp4", "clips")  # garbled up to frame 35
    clips = find_clips(project / "clips")
    rows = pd.DataFrame({"clip": list(clips.values()), "folder": "train"}, index=list(clips))

    with using(report=Report()) as context:
        alone = crops.MouthCrops(crop="dlib").transform(rows)
    monkeypatch.setattr(crops, "_FEWEST_CLIPS_PER_PROCESS", 1)
    with using(threads=2):
        np.testing.assert_array_equal(crops.MouthCrops("dlib").transform(rows).steps, alone.steps)

    assert context.report.numbers["frames.train"] == 76
    assert 30 <= context.report.numbers["filled_frames.train"] <= 38
    assert "no mouth was found in blobs" in context.report.notes[1]


def test_missing_or_wrong_weights_are_named(dlib, project):
    with pytest.raises(xp.InputError, match=r"gone\.dat.*libdlib-data"):
        landmarks.Dlib(project / "gone.dat")
    (project / "wrong.dat").write_text("no weights")
    with pytest.raises(xp.InputError, match=r"wrong\.dat is not a shape predictor"):
        landmarks.Dlib(project / "wrong.dat")


@pytest.fixture
def offline(monkeypatch, tmp_path):
    """face-alignment with an empty store of weights, and downloads that fail unattempted."""
    need(importlib.util.find_spec("face_alignment"), "face-alignment is not installed")
    library = importlib.import_module("face_alignment")

    def refuse(*_, **__):
        raise OSError("no network")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    for module in (torch.hub, library.utils):
        monkeypatch.setattr(module, "download_url_to_file", refuse)
    return library


def test_face_alignment_says_how_to_get_its_weights(offline):
    with pytest.raises(xp.XpError, match=r"could not download its weights.*crop=dlib"):
        landmarks.FaceAlignment()


def test_face_alignment_is_driven_through_its_real_api(offline, monkeypatch):
    """Its detector has blank weights, and a stand-in for its other network marks a red dot."""
    from face_alignment.detection.sfd import sfd_detector

    def heatmaps(images):
        return torch.nn.functional.avg_pool2d(images[:, :1], 4).expand(-1, 68, -1, -1)

    blank = {name: 0 * value for name, value in sfd_detector.s3fd().state_dict().items()}
    blank["fc7_mbox_conf.bias"][1] = 5  # every anchor of that layer is a face
    monkeypatch.setattr(sfd_detector, "load_state_dict_from_url", lambda url: blank)
    monkeypatch.setattr(offline.FaceAlignment, "_load_native", lambda *_: heatmaps)
    frame = cv2.circle(np.zeros((64, 64, 3), np.uint8), (40, 24), 1, (255, 0, 0), -1)

    landmarker = landmarks.FaceAlignment()

    assert {box.shape for box in landmarker.faces(frame)} == {(4,)}
    points = landmarker.points(frame, np.array([-13.0, -35, 77, 58]))
    np.testing.assert_allclose(points, [[40, 24]] * 68, atol=3)
