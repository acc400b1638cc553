"""Devices, matrix products and distances, on which everything else is computed."""
