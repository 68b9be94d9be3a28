"""Times fgviewer and its peers in turn. Run `python -m benchmarks --help` in a checkout."""
