"""The saved view of a study's table in MLflow: one row a pipeline, the highest score first."""

import json

VIEW_KEY = "mieeg-bench"
VIEW_TAG = f"mlflow.sharedViewState.{VIEW_KEY}"


def view(metric: str) -> str:
    metrics = dict.fromkeys((metric, f"{metric}_sd", "kappa", "n_subjects"))
    return json.dumps(
        {
            "searchFilter": "tags.level = 'pipeline'",
            "orderByKey": f"metrics.`{metric}`",
            "orderByAsc": False,
            "selectedColumns": [
                *(f"metrics.`{name}`" for name in metrics),
                *("tags.`chance`", "tags.`caution`"),
            ],
            "runsHiddenMode": "SHOW_ALL",  # else the charts stop at ten pipelines
        }
    )
