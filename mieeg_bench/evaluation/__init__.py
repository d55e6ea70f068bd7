"""Planning the folds, running one, and spreading them over workers."""
