from pathlib import Path

import pytest
import xxhash

import xp
from support import artifact, lay_out, write
from xp.core import passwords

PASSWORD, VARIABLE = "s3cr@t-word", "XP_PASSWORD_FEATURES_LOOKUP_DSN"

EXPERIMENT = """
import xp, xxhash
from sklearn.linear_model import LogisticRegression

class Lookup(xp.FeatureSet):
    dsn: str = ""
    when: str = "predicting"

    def fit(self, X, y=None):
        self.connection_ = f"{self.dsn}?sslmode=require"
        self.log_in()
        return self

    def log_in(self):
        if xxhash.xxh32_hexdigest(self.connection_.encode()) != "DIGEST":
            raise ConnectionError(f"{self.connection_} was refused")

    def transform(self, X):
        if self.when == "predicting":
            self.log_in()
        return X[["x"]]

@xp.register("lookup")
class WithLookup(xp.Experiment):
    task = xp.Table()
    features = [Lookup()]
    model = LogisticRegression()
    space = {"C": [0.1, 1]}
"""


@pytest.fixture(autouse=True)
def forgetful():
    yield
    forget()


def forget():
    """As in a new process."""
    passwords.known.clear(), passwords._given.clear()


@pytest.mark.parametrize(
    ("value", "masked"),
    [
        ("postgresql://me:p@ss/w:rd@db:5432/a", "postgresql://me:***@db:5432/a"),
        ("redis://:word@db", "redis://:***@db"),
        ("host=db password='two words' user=me", "host=db password='***' user=me"),
        ("DRIVER={x};UID=me;PWD=word;", "DRIVER={x};UID=me;PWD=***;"),
        ("https://db/a?api_key=word&b=1", "https://db/a?api_key=***&b=1"),
        ({"user": "me", "password": "word"}, {"user": "me", "password": "***"}),
        (["a://b:word@c", 3], ["a://b:***@c", 3]),
        ("http://db:80/me@home", "http://db:80/me@home"),
        ({"pad_token": "[PAD]"}, {"pad_token": "[PAD]"}),
    ],
)
def test_passwords_are_found_in_the_usual_spellings(value, masked):
    assert passwords.masked({"source": value}) == {"source": masked}


def test_a_password_is_stored_nowhere_and_asked_for_where_it_is_needed(monkeypatch):
    dsn = f"postgresql://me:{PASSWORD}@db/rates"
    digest = xxhash.xxh32_hexdigest(f"{dsn}?sslmode=require".encode())
    write("experiments/lookup.py", EXPERIMENT.replace("DIGEST", digest))
    tuned = xp.tune("lookup", lay_out(), folds=2, trials=2, settings={"dsn": dsn})
    fitted = xp.run("lookup", "data", folds=2, settings={"dsn": dsn, "when": "fitting"})
    xp.register_model(xp.blend(tuned.name, fitted.name, method="mean").name, "churn")
    with pytest.raises(ConnectionError):
        xp.run("lookup", "data", settings={"dsn": f"{dsn}2"})

    files = [path for path in Path().rglob("*") if path.is_file()]
    assert [path for path in files if PASSWORD.encode() in path.read_bytes()] == []

    config = artifact(tuned.run_id, "config.yaml")
    needing = [
        lambda: xp.predict(tuned.name, "data", "out.csv"),
        lambda: xp.predict("churn/1", "data", "out.csv"),
        lambda: xp.run("lookup", "data", config=config),
    ]
    forget()
    xp.compare(tuned.name, fitted.name), xp.predict(fitted.name, "data", "out.csv")
    for command in needing:
        with pytest.raises(xp.InputError, match=VARIABLE):
            command()
    monkeypatch.setenv(VARIABLE, PASSWORD)
    for command in needing[::2]:
        assert command().submission.read_text() == tuned.submission.read_text()
