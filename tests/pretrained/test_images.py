import base64
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import transformers
from PIL import Image

import xp
from support import write
from xp.core import limits
from xp.features import states
from xp.io.pictures import Picture

COLOURS = {"red": (200, 20, 20), "blue": (20, 20, 200)}


def encoded(image, form="PNG", **options):
    image.save(content := io.BytesIO(), form, **options)
    return content.getvalue()


def paint(path, colour, width=20):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (width, 16), COLOURS[colour]).save(path)


def by_class(count=12):
    for number in range(count):
        for colour in COLOURS:
            paint(f"data/train/{colour}/{number}.png", colour, 20 + number)
    for number, colour in enumerate(COLOURS):
        paint(f"data/test/{number}.png", colour, 9)
    return Path("data")


def is_red(rows, column):
    return [bool(picture.square(2)[0, 0, 0] > 100) for picture in rows[column]]


def test_subfolders_are_classes_and_test_pictures_are_predicted_by_their_paths():
    write("data/train/red/._0.png", "a Mac's notes")
    data = (task := xp.ImageTable()).read(by_class())
    assert task.target_.names == ["blue", "red"]
    assert is_red(data.rows, "image") == list(data.labels == 1)
    assert data.test.rows.index.tolist() == ["test/0.png", "test/1.png"]


@pytest.mark.parametrize(
    "cell", ["{n}.JPG", "00{n}", "{role}/{n}.jpg", r"C:\\photos\\{role}\\{n}.jpg", " {n}.jpg"]
)
def test_a_cell_names_a_picture_in_any_usual_way_and_never_that_of_the_other_role(cell):
    for role, colour in [("train", "red"), ("test", "blue")]:
        table = pd.DataFrame({"photo": [cell.format(n=n, role=role) for n in range(4)]})
        for number in range(4):
            paint(f"data/{role}/{number}.jpg", colour)
        (table.assign(y=list("abab")) if role == "train" else table).to_csv(
            f"data/{role}.csv", index=False
        )
    data = xp.ImageTable().read(Path("data"))
    (column,) = data.resources.images
    assert (is_red(data.rows, column), is_red(data.test.rows, column)) == ([True] * 4, [False] * 4)


def test_a_file_of_labels_and_a_sample_are_enough():
    for number, name in enumerate("abcdef"):
        paint(f"data/{'train' if number < 4 else 'test'}/{name}1.jpg", "red")
    write("data/labels.csv", "id,breed\na1,x\nb1,y\nc1,x\nd1,z\n")
    write("data/sample_submission.csv", "id,x,y,z\nf1,0,0,0\ne1,0,0,0\n")
    data = xp.ImageTable().read(Path("data"))
    assert (len(data.rows), data.test.layout.index.tolist()) == (4, ["f1", "e1"])


def test_every_picture_that_is_broken_or_too_large_is_named_before_training(monkeypatch):
    folder = by_class(3)
    cut = folder / "train/red/1.png"
    cut.write_bytes(cut.read_bytes()[:50])
    write(folder / "train/blue/2.png", "<html>Not found</html>")
    paint(folder / "train/blue/0.png", "blue", 100)
    monkeypatch.setattr(limits, "PIXELS", 1000)
    with pytest.raises(xp.InputError, match=r"(?s)0.png has more.*2.png cannot.*1.png cannot"):
        xp.run("images", folder)


def test_depth_transparency_rotation_and_size_are_evened_out():
    def square(image, *form, **options):
        return Picture.of(encoded(image, *form, **options), "it").square(4)

    deep = Image.fromarray(np.repeat([[1000, 30000]], 2, axis=0).astype(np.uint16))
    assert square(deep)[0, 0, 0] < 20 < 235 < square(deep)[0, 3, 0]
    assert (square(Image.new("RGBA", (4, 4))) == 255).all()
    turned = Image.Exif()
    turned[0x0112] = 6
    large = Picture.of(encoded(Image.new("CMYK", (2000, 1000)), "JPEG", exif=turned), "it")
    assert large.image().size == (320, 640)
    assert Picture.of_request(large.as_base64(), "it") == large


def test_a_model_takes_a_pictures_bytes_and_never_a_path():
    result = xp.run("images-frozen", folder := by_class(), preset="quick", folds=2)
    path = (folder / "test/0.png").absolute()
    request = pd.DataFrame(
        {"image": [path.read_bytes(), base64.b64encode(path.read_bytes()).decode()]}
    )
    version = xp.register_model(result.name, "colours").version

    import mlflow

    served = mlflow.pyfunc.load_model(f"models:/colours/{version}")
    submitted = pd.read_csv(result.submission).iloc[0, 1]
    np.testing.assert_allclose(served.predict(request).iloc[:, 0], submitted, atol=1e-4)
    assert submitted > 0.5
    with pytest.raises(xp.InputError, match="never a path"):
        served.predict(pd.DataFrame({"image": [str(path)]}))
    xp.report(result.name, out="report.html")
    assert "data:image/jpeg" in Path("report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_convolutional_backbone_is_tuned_on_augmented_pictures(is_kept, monkeypatch, project):
    sizes = {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}
    transformers.ResNetModel(transformers.ResNetConfig(**sizes)).save_pretrained("resnet")
    monkeypatch.setattr(states, "_MOST_BYTES_KEPT", is_kept << 30)
    settings = {"backbone": str(project / "resnet"), "size": 32}
    result = xp.run("images-tuned", by_class(), settings=settings, folds=2)
    assert result.score > 0.9
    assert not any("cannot be cut" in note for note in result.notes)
