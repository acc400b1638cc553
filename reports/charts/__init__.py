"""Plotly figures, drawn from numbers that were computed elsewhere."""
