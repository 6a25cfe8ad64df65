"""The default beside the preset `original`, which is the contest's recipe, on bq. Each is one
`xp run question-pairs` in an empty folder on one thread, and then `xp score` on the test answers.
"""

import tempfile

from harness import DATA, ONE_THREAD, XP, Row, measure, record, stored

TARGET = 0.23


def answers(data):
    return DATA / data / ("kor_Pair_test.csv" if data == "kor_pair" else "answers.csv")


def run(folder, data, *options):
    command = [*XP, "run", "question-pairs", "--data", data, *options, "--json"]
    return measure(*command, cwd=folder, env=ONE_THREAD)


def tested(folder, data, *options):
    ran = run(folder, DATA / data, *options)
    scoring = ["score", ran.json["run_id"], "--answers", answers(data), "--json"]
    test = measure(*XP, *scoring, cwd=folder).json["score"]
    print(ran.json["members"], f"test {test}, {ran.wall:.0f} s, {ran.cpu:.0f} CPU seconds")
    return {"validated": ran.json["score"], "test": test, "cpu": ran.cpu}


def honesty(name, found):
    both = f"{found['validated']:.3f}", f"test {found['test']:.3f}"
    is_honest = found["test"] - found["validated"] <= 0.02
    return Row(f"{name}, cross-validated", *both, None, "flatters by ≤ 0.02", is_honest)


def on_bq(*options):
    with tempfile.TemporaryDirectory() as folder:
        return tested(folder, "bq", *options)


def rows():
    ours, theirs = on_bq(), stored("question-pairs-original", lambda: on_bq("--preset", "original"))
    losses = f"{ours['test']:.3f}", f"original {theirs['test']:.3f}"
    gain = theirs["test"] / ours["test"]
    yield Row("bq, test log loss", *losses, gain, f"≤ {TARGET}", ours["test"] <= TARGET)
    times = f"{ours['cpu']:.0f} s", f"original {theirs['cpu']:,.0f} s"
    speed = theirs["cpu"] / ours["cpu"]
    yield Row("bq, CPU time", *times, speed, "2x", speed >= 2)
    yield honesty("bq", ours)


if __name__ == "__main__":
    record("question_pairs", list(rows()))
