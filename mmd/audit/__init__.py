"""Whether samples are like real data, whether they are useful, and whether they disclose anyone."""
