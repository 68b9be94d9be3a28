"""The computations behind the error workbench: what a model gets wrong on a data set, and why."""
