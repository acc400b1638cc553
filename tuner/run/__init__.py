"""One run from start to end. `launch` shows the order of its steps."""
