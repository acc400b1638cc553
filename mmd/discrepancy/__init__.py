"""The maximum mean discrepancy: kernels, estimators, the loss and the two-sample test."""
