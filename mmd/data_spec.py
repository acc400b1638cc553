"""What model families and metrics may know of a data set before they see it."""

from dataclasses import dataclass

PIXELS, COLUMNS, VALUES = "images", "tables and narrow arrays", "any arrays"
"""The structures of a row, worded for messages. A family or a metric may need one of them."""
FEW_ROWS = 1_000  # So few are learned by heart, by a long training or through short codes.


@dataclass(frozen=True)
class DataSpec:
    rows: int = FEW_ROWS
    dimensions: int = 1
    """Of the points on which nets train."""
    structure: str = VALUES
    at_bounds: float = 1.0
    """The share of an image's pixels that are black or white: most in a drawing, few in a photo."""
