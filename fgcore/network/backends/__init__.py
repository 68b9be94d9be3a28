"""The implementations of `Backend`, and their kernels."""
