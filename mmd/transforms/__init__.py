"""Between a user's values and the points, of about unit scale, on which nets train."""
