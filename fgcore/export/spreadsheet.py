"""Keeping names as text when a spreadsheet opens a CSV file."""

_FORMULA_PREFIXES = ("=", "+", "-", "@")


def escape_spreadsheet_text(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet would evaluate it as a formula."""
    return f"'{text}" if text.lstrip().startswith(_FORMULA_PREFIXES) else text
