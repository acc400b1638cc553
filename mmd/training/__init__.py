"""What all training shares: the loop, the optimiser, the training set and CUDA graphs."""
