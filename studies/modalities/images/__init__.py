"""Images, from folders of files, IDX files or arrays."""
