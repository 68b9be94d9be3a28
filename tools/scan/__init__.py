"""Training data and training for the two small networks of `fgcore.scan`."""
