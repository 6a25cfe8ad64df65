import io

import pytest
from PIL import Image

import xp
from xp_experiments.lipreading.clips import SentClip
from xp_experiments.lipreading.decoding import decode


def picture(side):
    content = io.BytesIO()
    Image.new("1", (side, side)).save(content, "png")
    return content.getvalue()


@pytest.mark.parametrize(
    ("side", "frames", "message"),
    [
        (7_100, 1, "50,000,000 pixels"),
        (14_000, 1, "50,000,000 pixels"),
        (8, 100_001, "100,000 frames"),
    ],
)
def test_a_clip_beyond_the_limits_is_refused_before_it_is_decoded(side, frames, message):
    with pytest.raises(xp.InputError, match=message):
        decode(SentClip(1, (picture(side),) * frames), 100)
