"""Gopher's rules, in the order in which they are tried. In lower case, these names are the manifest's."""

from enum import IntEnum


class Flaw(IntEnum):
    NONE = 0
    TOO_FEW_WORDS = 1
    TOO_MANY_WORDS = 2
    WORDS_TOO_SHORT = 3
    WORDS_TOO_LONG = 4
    TOO_MANY_HASHES = 5
    TOO_MANY_ELLIPSES = 6
    TOO_MANY_BULLET_LINES = 7
    TOO_MANY_ELLIPSIS_LINES = 8
    TOO_FEW_ALPHABETIC_WORDS = 9
    TOO_FEW_STOP_WORDS = 10
    NO_TEXT = 11
    REPEATED_PARAGRAPHS = 12
    REPEATED_PARAGRAPH_CHARS = 13
    REPEATED_LINES = 14
    REPEATED_LINE_CHARS = 15
    DOMINANT_2_GRAM = 16
    DOMINANT_3_GRAM = 17
    DOMINANT_4_GRAM = 18
    REPEATED_5_GRAMS = 19
    REPEATED_6_GRAMS = 20
    REPEATED_7_GRAMS = 21
    REPEATED_8_GRAMS = 22
    REPEATED_9_GRAMS = 23
    REPEATED_10_GRAMS = 24


QUALITY_FLAWS = tuple(flaw for flaw in Flaw if Flaw.NONE < flaw < Flaw.NO_TEXT)
