"""Splitting of timed text into subtitle cues that are short enough to read."""

import unicodedata
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from xenophone.files.annotations.tiers import Interval

MAX_LINE_LENGTH = 42  # characters; a cue has at most two lines
MAX_CUE_SECONDS = 7.0
_MAX_PAUSE_BONUS_SECONDS = 0.5
_CLAUSE_END_PUNCTUATION = tuple(".,;:!?…。、！？।")


def split_into_cues(segment: Interval, words: Sequence[Interval] = ()) -> list[Interval]:
    """Split a segment into cues of at most two lines of MAX_LINE_LENGTH characters and MAX_CUE_SECONDS.

    Cues are of similar length, and boundaries prefer pauses and punctuation.

    Args:
        segment: The text, with its start and end in seconds.
        words: The times of each word of segment.text. If their count differs from that of the words in the text,
            times are interpolated by character count.

    Returns:
        The cues in order. Their texts contain no line breaks: see wrap_cue_text.
    """
    tokens = list(_generate_timed_tokens(segment, words))
    if not tokens:
        return []
    if segment.end - segment.start <= MAX_CUE_SECONDS and _fits_two_lines(segment.text):
        return [segment]
    # best[end]: the cost of the best cues for tokens[:end], and the index at which the last of them starts.
    best = [(0.0, 0)]
    for end in range(1, len(tokens) + 1):
        candidates: list[tuple[float, int]] = []
        for start in range(end - 1, -1, -1):
            cue = _join_tokens(tokens[start:end])
            if candidates and (cue.end - cue.start > MAX_CUE_SECONDS or not _fits_two_lines(cue.text)):
                break
            candidates.append((best[start][0] + 1 + (len(cue.text) / (2 * MAX_LINE_LENGTH)) ** 2 / 2, start))
        cost, start = min(candidates)
        pause = tokens[end].start - tokens[end - 1].end if end < len(tokens) else 0
        bonus = (
            min(max(pause, 0), _MAX_PAUSE_BONUS_SECONDS) + tokens[end - 1].text.endswith(_CLAUSE_END_PUNCTUATION) / 4
        )
        best.append((cost - bonus, start))
    boundaries = [len(tokens)]
    while boundaries[-1]:
        boundaries.append(best[boundaries[-1]][1])
    cues = (_join_tokens(tokens[start:end]) for start, end in pairwise(reversed(boundaries)))
    return [cue._replace(end=min(cue.end, cue.start + MAX_CUE_SECONDS)) for cue in cues]


def wrap_cue_text(text: str) -> list[str]:
    """Wrap the text of a cue.

    Args:
        text: The text. Runs of whitespace are collapsed.

    Returns:
        One line if text has no space or at most MAX_LINE_LENGTH characters, or else two lines of similar length.
    """
    text = " ".join(text.split())
    spaces = [index for index, character in enumerate(text) if character == " "]
    if len(text) <= MAX_LINE_LENGTH or not spaces:
        return [text]
    middle = min(spaces, key=lambda index: max(index, len(text) - index - 1))
    return [text[:middle], text[middle + 1 :]]


def _fits_two_lines(text: str) -> bool:
    return all(len(line) <= MAX_LINE_LENGTH for line in wrap_cue_text(text))


def _join_tokens(tokens: Sequence[Interval]) -> Interval:
    return Interval(tokens[0].start, tokens[-1].end, " ".join(token.text for token in tokens))


def _generate_timed_tokens(segment: Interval, words: Sequence[Interval]) -> Iterator[Interval]:
    """Yield the timed words of segment. One that exceeds a line, as in unspaced scripts, is yielded in chunks."""
    texts = segment.text.split()
    if len(words) != len(texts):
        words = _interpolate_times(segment, texts)
    for word, text in zip(words, texts, strict=True):
        chunks = [text]
        while len(chunks[-1]) > MAX_LINE_LENGTH:
            remainder = chunks.pop()
            base_indices = (i for i in range(MAX_LINE_LENGTH, 0, -1) if unicodedata.category(remainder[i])[0] != "M")
            index = next(base_indices, MAX_LINE_LENGTH)
            chunks += remainder[:index], remainder[index:]
        yield from _interpolate_times(word, chunks)


def _interpolate_times(span: Interval, texts: Sequence[str]) -> list[Interval]:
    offsets = [0, *accumulate(map(len, texts))]
    times = [span.start + (span.end - span.start) * offset / (offsets[-1] or 1) for offset in offsets]
    return [Interval(start, end, text) for (start, end), text in zip(pairwise(times), texts, strict=True)]
