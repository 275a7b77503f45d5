"""What a text says exactly: its language, blocks, sentences, values and negations.

This package loads no neural model and knows nothing of beliefs. No other package parses prose.
"""

from prudent.text.analysis import Text, analyse
from prudent.text.language import detect_language

VERSION = 2
"""Raise this whenever a change makes any text read differently.

It is in the signature of every part that reads text, so certificates on the old reading lapse.
"""
SIGNATURE = f"text-{VERSION}"

__all__ = ["SIGNATURE", "VERSION", "Text", "analyse", "detect_language"]
