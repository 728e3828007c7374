"""Gives one spelling to text whose accents are stored apart, as macOS stores them."""

import re
import unicodedata


def join_accents(text: str) -> str:
    """Returns `text` in Unicode's form NFC, unless a letter has 100 accents or more."""
    # Python takes quadratic time over a run of accents.
    if len(text) > 1000 and not text.isascii():
        marks = "".join(c for c in set(text) if unicodedata.category(c)[0] == "M")
        if marks and re.search(f"[{marks}]{{100}}", text):
            return text
    return unicodedata.normalize("NFC", text)
