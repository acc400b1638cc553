"""A data set as a study sees it: its three splits, its schema and how it was read."""
