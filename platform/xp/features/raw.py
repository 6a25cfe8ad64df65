"""The rows themselves as a model's input."""

from typing import Any

import pandas as pd

from xp.features.kinds import LabelFree, nested, selects_columns
from xp.usercode import sources


class Without(LabelFree):
    """The rows less some columns."""

    names: tuple[str, ...] = ()
    uses_seed = False
    is_instant = True

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        return X.drop(columns=list(self.names), errors="ignore")


def takes_every_column(model: Any) -> bool:
    """False for a model that may ask for a column by name, as the user's own code may."""
    return not any(
        selects_columns(part)
        or hasattr(part, "func")
        or type(part).__module__ == "__main__"
        or (
            sources.is_editable(module := type(part).__module__) and not sources.is_built_in(module)
        )
        for part in nested(model)
    )
