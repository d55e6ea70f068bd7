"""The saved view of a study's table in MLflow: one row a pipeline, the most accurate first."""

import json

VIEW_KEY = "mieeg-bench"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"

_COLUMNS = ("accuracy", "accuracy_sd", "kappa", "n_subjects")
VIEW = json.dumps(
    {
        "searchFilter": "tags.level = 'pipeline'",
        "orderByKey": "metrics.`accuracy`",
        "orderByAsc": False,
        "selectedColumns": [f"metrics.`{name}`" for name in _COLUMNS],
        "runsHiddenMode": "SHOW_ALL",  # else the charts stop at ten pipelines
    }
)
