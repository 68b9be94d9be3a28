"""Models that turn shapes into predictions."""
