"""Metric learning on arrays; knows NumPy, SciPy and scikit-learn only."""
