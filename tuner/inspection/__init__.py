"""A run's model set against its data: all that the report needs the data for.

It is made when a run closes and kept in its folder, so that a report needs neither the data nor
torch. It holds no row of a table or an array. Only baselines are scored on the test set.
"""
