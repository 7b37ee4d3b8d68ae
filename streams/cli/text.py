"""Users' text, made safe for a terminal."""

import re

# Control characters, line separators, and the marks that reorder the text around them.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: str) -> str:
    """The text on one line, with anything that a terminal would obey spelt out."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)
