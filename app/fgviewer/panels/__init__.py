"""Thin widgets, one a file."""
