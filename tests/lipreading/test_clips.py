"""Finding, decoding and cutting clips, as people save them."""

import cv2
import numpy as np
import pandas as pd
import pytest

import xp
from support import advised, write
from xp.core.context import Report, using
from xp_experiments.lipreading import sample
from xp_experiments.lipreading.clips import find_clips
from xp_experiments.lipreading.crops import MouthCrops
from xp_experiments.lipreading.decoding import decode

FRAMES = sample.draw(list(range(6)), np.random.default_rng(0))
NEW_YEAR = pd.Timestamp("2025-01-01")


def save_frames(folder, frames=FRAMES, name="{}.png", first=1):
    folder.mkdir(parents=True, exist_ok=True)
    for number, frame in enumerate(frames, start=first):
        path = folder / name.format(number)
        path.write_bytes(cv2.imencode(path.suffix, frame)[1].tobytes())
    return folder


def crops_of(folder, **options):
    clips = find_clips(folder)
    rows = pd.DataFrame({"clip": list(clips.values()), "folder": "train"}, index=list(clips))
    block = MouthCrops(**options).transform(rows)
    return {name: block[np.array([row])].flat().astype(int) for row, name in enumerate(clips)}


def test_frames_sort_by_number_and_strays_are_passed_over(project):
    clip = save_frames(project / "clips/a")
    for stray in ["Thumbs.db", ".DS_Store", "._1.png", "cover.png", "1 - Copy.png", "3 (2).png"]:
        (clip / stray).write_bytes(b"stray")
    (project / "clips/.ipynb_checkpoints").mkdir()
    (project / "clips/notes.txt").touch()

    clips = find_clips(project / "clips")

    assert list(clips) == ["a"] and len(FRAMES) > 10
    assert clips["a"].names == tuple(f"{number + 1}.png" for number in range(len(FRAMES)))


@pytest.mark.parametrize(
    "name",
    [
        lambda n: f"{n + 1}_face0.png",
        lambda n: f"s1_{n}_96x96.png",
        lambda n: f"{n}_x{120 + n % 3}_y{90 - n % 4}.png",
        lambda n: f"x{120 + n % 3}_y{90 - n % 4}_{n}.png",
        lambda n: f"{n}_{['sil', 'ah', 'sil', 'b'][n % 4]}.png",
        lambda n: f"{n * 7919 % 4096:03x}f_{n}.png",
        lambda n: f"{n * 0.125:g}.png",
        lambda n: f"t{0.8 + n * 0.04:.2f}s.jpg",
        lambda n: f"7.{n + 1}.png",
        lambda n: f"frame{n}_{n * 40}ms.png",
        lambda n: f"{NEW_YEAR + pd.Timedelta(n * 40 - 200, 'ms'):%F_%H-%M-%S.%f}.png",
        lambda n: f"20240101_{120000 + (n + 20) // 25}_{(n + 20) % 25 * 40:03d}.png",
    ],
    ids=lambda name: name(11),
)
def test_frames_are_numbered_anywhere_in_their_names_or_by_time(project, name):
    names = tuple(map(name, range(12)))
    for each in names:
        write(project / "clips/a" / each, "")

    assert find_clips(project / "clips")["a"].names == names


def test_a_second_face_in_a_few_frames_is_passed_over_and_counted(project):
    names = tuple(f"{n}_face0.png" for n in range(12))
    for each in (*names, "3_face1.png"):
        write(project / "clips/a" / each, "")

    with using(report=Report()) as context:
        assert find_clips(project / "clips")["a"].names == names
    assert "a/3_face1.png" in context.report.notes[0]


@pytest.mark.parametrize(
    "series",
    [("{}_face0.png", "{}_face1.png"), ("color_{}.png", "depth_{}.png"), ("{}.jpg", "{}.png")],
)
def test_the_advice_for_two_series_chooses_one(project, series):
    for pattern in series:
        save_frames(project / "clips/a", name=pattern)

    (recipe,) = advised(lambda: find_clips(project / "clips"), "lipreading-words")
    clip = find_clips(project / "clips", recipe.task.frames)["a"]

    assert clip.names == tuple(series[0].format(n + 1) for n in range(len(FRAMES)))


def test_lossless_ways_to_save_a_clip_give_the_same_crops(project, save_video):
    folder = project / "клипы 100%d"
    save_frames(folder / "plain")
    save_frames(folder / "named", name="take2_frame_{:04d}.PNG", first=0)
    save_frames(folder / "colour", [np.dstack([frame] * 3) for frame in FRAMES], "{}.bmp")
    save_frames(folder / "alpha", [cv2.cvtColor(frame, cv2.COLOR_GRAY2BGRA) for frame in FRAMES])
    save_frames(folder / "deep", [frame.astype(np.uint16) * 257 for frame in FRAMES])
    save_frames(folder / "large", [frame.repeat(2, 0).repeat(2, 1) for frame in FRAMES])
    save_video(project / "video.mkv", FRAMES).rename(folder / "video.MKV")
    (folder / "inside").mkdir()
    save_video(project / "1.avi", FRAMES).rename(folder / "inside/1.avi")

    crops = crops_of(folder, crop="none", height=32, width=32)

    assert len(crops) == 8
    for name, found in crops.items():
        assert np.abs(found - crops["plain"]).max() <= (name == "large"), name


def test_lossy_formats_and_uneven_sizes_come_close(project, save_video):
    folder = save_frames(project / "clips/plain").parent
    save_frames(folder / "jpeg", name="{}.jpg")
    save_frames(folder / "uneven", [cv2.resize(f, (300 + i, 290)) for i, f in enumerate(FRAMES)])
    save_video(folder / "mp4.mp4", FRAMES, "mp4v")
    save_video(folder / "mpeg.mpg", FRAMES, "PIM1")
    crops = crops_of(folder)
    for name, found in crops.items():
        assert np.abs(found - crops["plain"]).mean() < 7, name


def test_long_clips_are_thinned_evenly_whatever_their_format(project, save_video):
    ramp = [np.full((16, 16), level, np.uint8) for level in range(41)]
    save_video(save_frames(project / "clips/frames", ramp).parent / "video.avi", ramp)
    for clip in find_clips(project / "clips").values():
        assert [frame[0, 0, 0] for frame in decode(clip, 11)] == list(range(0, 41, 4))
        assert len(decode(clip, 41)) == 41


def test_huge_and_tiny_frames_both_work(project):
    save_frames(project / "clips/huge", [np.full((2000, 1000), 9, np.uint8)])
    save_frames(project / "clips/tiny", [np.full((1, 1), 9, np.uint8)])
    assert decode(find_clips(project / "clips")["huge"], 9)[0].shape == (666, 333, 3)
    assert all((found == 9).all() for found in crops_of(project / "clips").values())


def test_the_lower_face_window_and_colour(project):
    frame = np.zeros((100, 100, 3), np.uint8)
    frame[27:80, 10:90] = (10, 20, 200)  # BGR
    save_frames(project / "clips/a", [frame])
    assert (crops_of(project / "clips", colour=True)["a"] == (200, 20, 10)).all()
    assert crops_of(project / "clips", crop="none")["a"][0, 0, 0] == 0


def test_frames_that_are_not_square_get_advice(project):
    save_frames(project / "clips/a", [frame[:40] for frame in FRAMES])
    with using(report=Report()) as context:
        crops_of(project / "clips", crop="none")
        assert not context.report.notes
        crops_of(project / "clips")
    assert "crop=none" in context.report.notes[0]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["color_1.png", "depth_1.png"], "two series of frames, with color_1.png and depth_1.png"),
        (["1.png", "01.png", "2.png"], "frame 1 twice"),
        (["first.png", "last.png"], "Nothing gives their order"),
        (["a.mp4", "b.mp4"], "keep one video"),
        (["1_3.png", "2_1.png", "3_2.png"], "different orders"),
    ],
)
def test_an_ambiguous_clip_is_refused(project, names, message):
    (project / "clips/a").mkdir(parents=True)
    for name in names:
        (project / "clips/a" / name).touch()
    with pytest.raises(xp.InputError, match=message):
        find_clips(project / "clips")


@pytest.mark.parametrize("kind", ["png", "jpg"])
@pytest.mark.parametrize("kept", [0, 0.02, 0.6])
def test_a_damaged_frame_is_named(project, kind, kept):
    frame = save_frames(project / "clips/a", name="{}." + kind) / f"3.{kind}"
    frame.write_bytes(frame.read_bytes()[: int(kept * frame.stat().st_size)])
    with pytest.raises(xp.InputError, match=rf"Cannot read .*a.3\.{kind}"):
        crops_of(project / "clips")


def test_a_damaged_video_is_named(project, save_video):
    (project / "clips").mkdir()
    video = save_video(project / "clips/a.mp4", FRAMES, "mp4v")
    video.write_bytes(video.read_bytes()[:200])
    with pytest.raises(xp.InputError, match=r"Cannot read .*a\.mp4: the video is damaged"):
        crops_of(project / "clips")
