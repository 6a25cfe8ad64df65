"""The folders among the files of a run, and of a registered version."""

PREDICTIONS, MODEL = "predictions", "model"

# Where a version keeps its run's model, its other files, and its name, tags and numbers.
KEPT_MODEL, KEPT_FILES, KEPT_RECORD = f"data/{MODEL}", "run", "run/run.json"
