"""Printing text from users' files without letting it control the terminal."""

import re

# C0 and C1 controls, line and paragraph separators, and bidirectional overrides and isolates.
_CONTROL_CHARACTER = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def escape_control_characters(text: str) -> str:
    r"""Replace control characters, including line breaks, with visible escapes such as `\x1b`."""
    return _CONTROL_CHARACTER.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
