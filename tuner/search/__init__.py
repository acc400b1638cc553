"""Which trials are proposed, and which are pruned."""
