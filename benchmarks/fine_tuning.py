"""Five folds of `xp run text-tuned` beside a plain `transformers.Trainer` loop on the same folds.

Both tune all-MiniLM-L6-v2 on the rows of banking77's first 15 intents, on one thread. The loop
tunes the whole model in bfloat16, at a learning rate of 2e-4, in batches of 32 that are padded to
their longest text. It starts again with one more epoch until its cross-validated accuracy is within
one standard error of xp's, or until one try takes twice xp's time. Only its last try is counted.
xp's time includes its store and its logging. The loop needs `pip install accelerate`.
"""

import json
import sys
import tempfile
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd

from harness import DATA, ONE_THREAD, XP, Row, measure, record, stored

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"


def plain_loop(epochs):
    import transformers as hf

    table, folds = pd.read_csv("data/train.csv"), pd.read_csv("folds.csv")["fold"].to_numpy()
    labels, names = pd.factorize(table["category"])
    tokenizer = hf.AutoTokenizer.from_pretrained(ENCODER)
    rows = [tokenizer(t) | {"label": int(y)} for t, y in zip(table["text"], labels, strict=True)]
    arguments = hf.TrainingArguments(
        per_device_train_batch_size=32,
        num_train_epochs=epochs,
        learning_rate=2e-4,
        warmup_steps=0.1,
        bf16=True,
        use_cpu=True,
        save_strategy="no",
        disable_tqdm=True,
    )
    predicted = np.empty(len(rows))
    for fold in range(5):
        model = hf.AutoModelForSequenceClassification.from_pretrained(
            ENCODER, num_labels=len(names)
        )
        training, held_out = (
            [rows[i] for i in np.flatnonzero(m)] for m in (folds != fold, folds == fold)
        )
        trainer = hf.Trainer(model, arguments, train_dataset=training, processing_class=tokenizer)
        trainer.train()
        predicted[folds == fold] = trainer.predict(held_out).predictions.argmax(axis=1)
    print(json.dumps(np.mean(predicted == labels)))


def tried(epochs, options):
    loop = measure(sys.executable, Path(__file__).absolute(), epochs, **options)
    return {"score": loop.json, "cpu": loop.cpu, "epochs": epochs}


def row(folder):
    table = pd.read_csv(DATA / "banking77/train.csv")
    table = table[table["category"].isin(sorted(table["category"].unique())[:15])]
    (folder / "data").mkdir()
    table.to_csv(folder / "data/train.csv", index=False)
    table[["id"]].assign(fold=np.arange(len(table)) % 5).to_csv(folder / "folds.csv", index=False)
    options = {"cwd": folder, "env": ONE_THREAD}
    given = ["--data", "data", "--folds", "folds.csv", "--set", "target=category"]
    ours = measure(
        *XP, "run", "text-tuned", *given, "--set", f"encoder={ENCODER}", "--json", **options
    )
    goal = ours.json["score"] - ours.json["standard_error"]

    def by_trainer():
        tries = (tried(epochs, options) for epochs in count(1))
        return next(each for each in tries if each["score"] >= goal or each["cpu"] >= 2 * ours.cpu)

    loop = stored("trainer", by_trainer)
    said = f"Trainer {loop['score']:.4f} in {loop['cpu']:.0f} s, {loop['epochs']} epochs"
    said += "" if loop["score"] >= goal else ", and not yet level"
    found, ratio = f"{ours.json['score']:.4f} in {ours.cpu:.0f} s", loop["cpu"] / ours.cpu
    return Row(f"{len(table):,} texts: accuracy and CPU time", found, said, ratio, "2x", ratio >= 2)


if __name__ == "__main__":
    if sys.argv[1:]:
        plain_loop(int(sys.argv[1]))
    else:
        with tempfile.TemporaryDirectory() as folder:
            record("fine_tuning", [row(Path(folder))])
