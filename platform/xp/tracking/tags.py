"""The tags that xp sets in MLflow. Stores hold these names, so they never change."""

from enum import StrEnum


class Tag(StrEnum):
    ID, KIND, EXPERIMENT, PARENT = "xp.id", "xp.kind", "xp.experiment", "mlflow.parentRunId"
    FOLDER, SAMPLE, DATA, BOARD = "xp.folder", "xp.sample", "xp.data", "xp.board"
    METRIC, GREATER_IS_BETTER, SCORE = "xp.metric", "xp.greater_is_better", "xp.score"
    NOTES, ERROR, MEMBERS = "xp.notes", "xp.error", "xp.members"
    STUDY, WINNER, SELECTED = "xp.study", "xp.winner", "xp.selected"
    TRIAL, POINT, STATE = "xp.trial", "xp.point", "xp.state"
    MACHINE, PROCESS, VERSION, GIT_DIRTY = "xp.machine", "xp.process", "xp.version", "xp.git.dirty"
    FOLDS = "xp.folds"
    MOVE, ROOT, RUN, HOME = "xp.move", "xp.root", "xp.run", "xp.home"
    DESCRIPTION = "mlflow.note.content"
    # The UI hides tags that start with `mlflow.`, so those that only xp reads do.
    HISTORY, CLAIM, CHANGED = "mlflow.xp.move", "mlflow.xp.claim", "mlflow.xp.changed"
    RECIPE, RESULT = "mlflow.xp.recipe", "mlflow.xp.result"

    @property
    def field(self) -> str:
        """How a search names it."""
        return f"tags.`{self}`"

    @property
    def is_set(self) -> str:
        return f"{self.field} LIKE '%'"

    def equals(self, value: str) -> str:
        """A search condition. For a user's text, which may hold quotes, use `like`."""
        return f"{self.field} = '{value}'"
