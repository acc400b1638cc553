"""What a run's records mean: its verdict, what to run next, and the charts' numbers."""
