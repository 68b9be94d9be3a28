"""Shipped weights, sample shapes and the icon, installed as `fgassets`."""
