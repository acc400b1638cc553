"""What is tuned: data sets and their splits, presets, search spaces and budgets.

Importing the package loads nothing, so that commands which only read a run start quickly.
"""
