"""Measures of a set of samples. `registry` lists them, and `scorer` computes them."""
