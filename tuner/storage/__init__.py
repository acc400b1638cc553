"""The run folder, each of its files, and the study's copy in PostgreSQL."""
