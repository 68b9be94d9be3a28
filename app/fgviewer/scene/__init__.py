"""Draws arrays as VTK actors that are updated in place. Imports neither torch nor widgets."""
