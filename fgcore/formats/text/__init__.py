"""Numbers from text files."""
