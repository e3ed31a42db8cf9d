"""Removes the `Name:` prefixes from a dialogue: a plain transcript, subtitles or annotations."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from xenophone.files.errors import InputError, format_located_message, quote_text

logger = logging.getLogger(__name__)

_TIMESTAMP = r"[\[(]?\d+(?::\d\d)+(?:[.,]\d+)?[\])]?"
# Up to three words and a colon. CHAT writes an asterisk before the name.
_PREFIX = re.compile(
    rf"(?:{_TIMESTAMP}\s+)?\*?(?P<name>[^\W\d_][^\s:：,!?]{{0,29}}(?: [^\s:：,!?]{{1,30}}){{0,2}}?)"
    rf"(?: {_TIMESTAMP})?\s?(?::(?!\S)|：|:(?=[A-Z]))"
)
_TURN_MARKER = re.compile(r"^(?:[-–—]|>>+)\s*")  # how subtitles show a change of speaker
_MIN_PREFIXED_CUE_FRACTION = 0.25  # subtitles name the speaker only at a change
_MIN_PREFIXED_ANNOTATION_FRACTION = 0.6


def remove_speaker_prefixes(text: str, path: Path) -> tuple[str, str]:
    """Remove speaker prefixes if every line of several has one, or if one of them recurs.

    Args:
        text: The untimed transcript of a whole recording.
        path: Its file, for messages.

    Returns:
        The speaker, which is empty unless text names exactly one, and the text without prefixes.

    Raises:
        InputError: If a line of a dialogue may or may not be speech.
    """
    lines = {number: line.strip() for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    matches = {number: match for number, line in lines.items() if (match := _PREFIX.match(line)) and _is_name(match)}
    name_counts = Counter(match["name"] for match in matches.values())
    is_fully_prefixed = len(matches) == len(lines)
    if len(matches) < 2 or not (is_fully_prefixed or len(name_counts) < len(matches)):
        return "", text
    if (first_number := min(lines)) not in matches:
        problem = "later lines start with a speaker's name, but this one does not. Add a name, or remove a heading."
        raise InputError(format_located_message(path, first_number, problem))
    for number, match in matches.items():
        if name_counts[match["name"]] == 1 and not is_fully_prefixed:
            hint = "Start every line with its speaker's name, or remove the colon."
            raise InputError(
                format_located_message(
                    path, number, f"{quote_text(match['name'])} could be a speaker or speech. {hint}"
                )
            )
    _log_names(path, list(name_counts))
    transcript_lines = (line[matches[number].end() :] if number in matches else line for number, line in lines.items())
    return next(iter(name_counts)) if len(name_counts) == 1 else "", "\n".join(transcript_lines)


def split_speaker_prefixes(texts: Sequence[str], path: Path, is_subtitles: bool) -> list[tuple[str, str]]:
    """Separate the speaker prefixes from timed texts, if many of them have one.

    Args:
        texts: The cues or annotations of one transcript, in time order.
        path: Its file, for messages.
        is_subtitles: Whether texts are cues, in which even a single name in capitals is a prefix.

    Returns:
        The speaker and the remaining text for each of texts. A text without a prefix continues the previous speaker's
        turn. The speaker is empty before the first prefix, and for a text that has several.
    """
    matches = [_PREFIX.match(_TURN_MARKER.sub("", text.strip())) for text in texts]
    names = [match["name"] for match in matches if match and _is_name(match) and _is_label(match)]
    min_fraction = _MIN_PREFIXED_CUE_FRACTION if is_subtitles else _MIN_PREFIXED_ANNOTATION_FRACTION
    if len(names) < max(2, min_fraction * len(texts)):
        names = [name for name in names if is_subtitles and name.isupper() and len(name) > 2]
    if not names:
        return [("", text) for text in texts]
    _log_names(path, names := list(dict.fromkeys(names)))
    # Inside a cue, a dash introduces a second speaker, whose name may start no cue.
    prefix = re.compile(
        rf"(?<!\S)(?:(?:[-–—]|>>+)\s*|{_TIMESTAMP}\s+)?\*?"
        rf"({'|'.join(map(re.escape, names))}|(?<=[-–—>] )[A-Z]\w+)(?: {_TIMESTAMP})?\s?[:：]"
    )
    results, speaker = [], ""
    for text in texts:
        speakers = prefix.findall(text)
        is_single_speaker = not speakers or (len(set(speakers)) == 1 and prefix.match(text.strip()))
        speaker = speakers[-1] if speakers else speaker
        results.append((speaker if is_single_speaker else "", " ".join(prefix.sub(" ", text).split())))
    return results


def _is_label(match: re.Match[str]) -> bool:
    """Return False for a clause such as `She said:`, and for a word that ends its text, as `Ta:` in a word list."""
    return match.end() < len(match.string) and not any(word.islower() for word in match["name"].split()[1:])


def _log_names(path: Path, names: Sequence[str]) -> None:
    logger.info("%s: read as speakers' names, not as words: %s.", path, ", ".join(map(quote_text, names)))


def _is_name(match: re.Match[str]) -> bool:
    """Return False for a lower-case word, whose colon may mark vowel length, unless it is a code such as spk1."""
    return not match["name"][0].islower() or bool(re.fullmatch(r"\w{3,}\s?\d+", match["name"]))
