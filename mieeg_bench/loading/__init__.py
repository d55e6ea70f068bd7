"""A dataset's trials and features, computed once and kept in the cache."""
