"""How MLflow's UI should open: on its view for model training, with a table of scores."""

import json

from xp.tracking.tags import Tag

VIEW = "xp"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW}"
WORKFLOW = "workflowType=machine_learning"  # or MLflow opens on its view for language models
RUNS_ONLY = f"{Tag.PARENT.field} IS NULL"  # a page holds 100 rows, which trials would fill

_COLUMNS = [
    "metrics.`score`",
    "metrics.`standard_error`",
    "metrics.`trial.score`",  # shown only while trials are listed
    Tag.METRIC.field,
    "attributes.`Dataset`",
    "attributes.`Models`",
]
_TABLE = {"selectedColumns": _COLUMNS, "columnOrder": _COLUMNS, "searchFilter": RUNS_ONLY}
SHARED_VIEW = json.dumps(_TABLE)


def remembering_script(experiment_id: str) -> str:
    """Makes the view the browser's own, once, so that later changes by the user stay.

    MLflow forgets a link's view at the next click or reload, and keeps only what is in the
    browser's storage. The keys are those of MLflow 3.19, and the browser tests hold them.
    """
    experiments = json.dumps([experiment_id])
    table = f"MLflowLocalStorage-1.1-ExperimentPage-{experiments}-ReactComponentState"
    return f"""<script>
(() => {{
  const table = {json.dumps(table)}, done = "xp-" + table;
  if (localStorage.getItem(done)) return;
  const own = JSON.parse(localStorage.getItem(table) || "{{}}"), view = {SHARED_VIEW};
  own.selectedColumns = [...new Set([...view.selectedColumns, ...(own.selectedColumns || [])])];
  if (!own.columnOrder?.length) own.columnOrder = view.columnOrder;
  own.searchFilter ||= view.searchFilter;
  localStorage.setItem(table, JSON.stringify(own));
  localStorage.setItem("mlflow.workflowType_v1", '"machine_learning"');
  localStorage.setItem("mlflow.assistant.fab.autoOpenedOnFirstLoad_v1", "true");
  localStorage.setItem(done, "true");
}})();
</script>"""
