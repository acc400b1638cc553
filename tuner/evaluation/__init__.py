"""What is measured once a run has a model: its test score, and the report's views."""
