"""Process and file system utilities."""
