"""From recordings to trials, in the same way for a study, a paradigm and a saved decoder."""
