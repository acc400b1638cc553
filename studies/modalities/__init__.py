"""Kinds of data. `base` has the interface, `registry` lists them, and each has a folder."""
