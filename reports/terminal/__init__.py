"""What the terminal shows, during a run and after it."""
