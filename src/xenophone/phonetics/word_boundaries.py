"""Finds word boundaries in scripts that are written without spaces: by the lexicon first, then by ICU."""

import re
import unicodedata
from collections.abc import Callable, Container

from xenophone.phonetics.tables import get_base_language

MAX_ENTRY_LENGTH = 40  # characters of a lexicon entry that segmentation can match

_CJK = "\u3005\u3007\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
# Thai, Lao, Myanmar, Khmer, Tai Le, New Tai Lue, Tai Tham, Balinese, Yi, Javanese and Tai Viet
_UNSPACED = re.compile(
    "[\u0e01-\u0eff\u1000-\u109f\u1780-\u17ff\u1950-\u19df\u1a20-\u1aaf\u1b00-\u1b7f\ua000-\ua48f\ua980-\ua9ff"
    f"\uaa60-\uaadf{_CJK}]"
)
_SEPARATORS = "\u0f0b-\u0f14\u1361-\u1368"  # Tibetan's tsheg and shad; Ethiopic's word space and punctuation
_SEPARATED_UNIT = re.compile(f"[{_SEPARATORS}]*[^{_SEPARATORS}]+[{_SEPARATORS}]*")
_MAX_ENTRY_UNITS = 8
_DICTIONARY_LANGUAGES = ("", "und", "th", "lo", "km", "my")
_ENTRY_COST, _DICTIONARY_COST, _FRAGMENT_COST = 1, 10, 15
_UNLISTED_CHARACTER_COST = 2  # where no dictionary limits the length of a word


def is_unspaced(text: str) -> bool:
    """Return whether `text` has a character of a script that is written without spaces."""
    return not text.isascii() and bool(_UNSPACED.search(text))


def split_at_separators(token: str, is_defined: Callable[[str], object]) -> list[str]:
    """Split a token after each Tibetan tsheg or Ethiopic word space that is not inside a lexicon entry.

    Args:
        token: A token without whitespace.
        is_defined: Whether a substring, which may end with a separator, is a lexicon entry. The longest entry wins.

    Returns:
        The substrings, which concatenate to `token`.
    """
    if token.isascii() or len(units := _SEPARATED_UNIT.findall(token)) < 2:
        return [token]
    words, start = [], 0
    while start < len(units):
        ends = range(min(len(units), start + _MAX_ENTRY_UNITS), start + 1, -1)
        end = next((end for end in ends if is_defined("".join(units[start:end]))), start + 1)
        words.append("".join(units[start:end]))
        start = end
    return words


def segment_words(text: str, language: str, lexicon: Container[str] = ()) -> list[str]:
    """Split a token into words.

    A lexicon entry does not split a dictionary word unless other entries cover the remainder. Another language in one
    of these scripts has no dictionary, so only its lexicon splits it.

    Args:
        text: A token without whitespace.
        language: Language tag.
        lexicon: The words that take precedence over ICU's dictionaries.

    Returns:
        The words, which concatenate to `text`.
    """
    if not is_unspaced(text) or text in lexicon:
        return [text]
    boundaries = {0, len(text)}
    has_dictionary = bool(
        re.search(f"[{_CJK}]", text) or (get_base_language(language) in _DICTIONARY_LANGUAGES and min(text) < "\u1800")
    )
    character_cost = 0 if has_dictionary else _UNLISTED_CHARACTER_COST
    if has_dictionary:
        from icu4py.breakers import WordBreaker

        offset = 0
        for word in WordBreaker(text, "und"):
            offset += len(word)
            if is_unspaced(text[offset - 1 : offset + 1]):
                boundaries.add(offset)
    best = {0: (0, 0)}  # for each end offset: the lowest cost, and the start offset of the last word
    boundary = 0
    for end in range(1, len(text) + 1):
        is_boundary = end in boundaries
        if not is_boundary and unicodedata.category(text[end])[0] == "M":
            continue
        span_cost = (_DICTIONARY_COST if is_boundary else _FRAGMENT_COST) + character_cost * (end - boundary)
        candidates = [(best[boundary][0] + span_cost, boundary)]
        for start in filter(best.__contains__, range(max(0, end - MAX_ENTRY_LENGTH), end)):
            if text[start:end] in lexicon:
                candidates.append((best[start][0] + _ENTRY_COST, start))
            elif (is_boundary or not has_dictionary) and start > boundary:
                candidates.append((best[start][0] + _FRAGMENT_COST + character_cost * (end - start), start))
        best[end] = min(candidates)
        boundary = end if is_boundary else boundary
    words, end = [], len(text)
    while end:
        words.append(text[best[end][1] : end])
        end = best[end][1]
    return words[::-1]
