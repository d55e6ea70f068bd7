"""From a study to its jobs: what must be prepared, controlled and fitted, under which keys."""
