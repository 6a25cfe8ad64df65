"""Each row is one `xp run` of a single model, measured as `kg` is above."""

import sys

from harness import Row, record
from knowledge_graph_quality import row_of, run

TARGETS = {
    "fb15k237/kg-transe": ("mrr", 0.31),
    "fb15k237/kg-complex": ("mrr", 0.34),
    "fb15k237/kg-transh": ("hits_at_10", 0.490),
    "fb15k237/kg-transr": ("hits_at_10", 0.511),
    "fb15k237/kg-transd": ("hits_at_10", 0.487),
    "wn18rr/kg-complex": ("mrr", 0.46),
    "icews14/kg-ttranse": ("mrr", 0.26),
    "icews14/kg-temporal": ("mrr", 0.66),
}
STUDY = {"hits_at_1": 0.059, "hits_at_3": 0.162, "hits_at_10": 0.324, "mean_rank": 350}


def study():
    done = run("icews14", "kg-ttranse", "--preset", "original")
    raw = done.json["test_raw"]
    ours, theirs = (" / ".join(f"{each[key]:.3g}" for key in STUDY) for each in (raw, STUDY))
    met = all((raw[key] >= STUDY[key]) != (key == "mean_rank") for key in STUDY)
    what = "ICEWS14, kg-ttranse --preset original: raw hits@1 / 3 / 10 / mean rank"
    return Row(what, f"{ours}, {done.wall:.0f} s", f"the study {theirs}", None, "no worse", met)


if __name__ == "__main__":
    for line in sys.argv[1:] or [*TARGETS, "study"]:
        row = study() if line == "study" else row_of(*line.split("/"), *TARGETS[line])
        record("knowledge_graph_models", [row])
