"""Text tables with one point per row."""
