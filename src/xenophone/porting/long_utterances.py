"""Splits a long recording with an untimed transcript into utterances, for adaptation and held-out evaluation."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace

from xenophone.acoustic.model_directory import Model
from xenophone.alignment.aligner import Aligner, pronounce_transcripts
from xenophone.alignment.path_reader import AlignmentInput
from xenophone.alignment.result import UNALIGNED, UNTRANSCRIBED, Word
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.feature_extraction import extract_source_features

logger = logging.getLogger(__name__)

MAX_UNSPLIT_WORD_COUNT = 80  # an utterance with more words is split
MIN_SEGMENT_SECONDS = 3.0  # a shorter segment does not end at a pause
MAX_SEGMENT_SECONDS = 15.0  # a longer segment ends even without a pause
MIN_PAUSE_SECONDS = 0.25  # a shorter gap between words does not end a segment


def split_long_utterances(model: Model, utterances: Sequence[Utterance]) -> list[Utterance]:
    """Split the utterances of more than MAX_UNSPLIT_WORD_COUNT words at pauses, by forced alignment.

    Args:
        model: The model to align with.
        utterances: The utterances of a corpus.

    Returns:
        The utterances in order, each long one replaced by its segments. Words that cannot be aligned are dropped.
    """
    return [
        segment
        for u in utterances
        for segment in (_split_utterance(model, u) if len(u.words or ()) > MAX_UNSPLIT_WORD_COUNT else [u])
    ]


def _split_utterance(model: Model, utterance: Utterance) -> Iterator[Utterance]:
    model, entries = pronounce_transcripts(model, [words := utterance.words or ()])
    aligner, audio = Aligner.build(model), utterance.audio
    item = AlignmentInput(extract_source_features(aligner.model.frontend, audio), words, start=audio.start)
    (aligned,) = aligner.align([item], entries)
    if unaligned_count := len(words) - len(aligned.words):
        logger.warning(
            "%s: %d of its %d words could not be aligned, and are omitted.", audio.location, unaligned_count, len(words)
        )
    for index, group in enumerate(_group_words(aligned.entries)):
        start = max(aligned.start, group[0].start - MIN_PAUSE_SECONDS / 2)
        end = min(aligned.end, group[-1].end + MIN_PAUSE_SECONDS / 2)
        segment_audio, segment_words = replace(audio, start=start, end=end), tuple(word.word for word in group)
        yield replace(utterance, id=f"{utterance.id}-{index:05d}", audio=segment_audio, words=segment_words)


def _group_words(entries: Sequence[Word]) -> list[list[Word]]:
    """Group consecutive aligned words. A group ends at a pause, at untranscribed speech or at MAX_SEGMENT_SECONDS."""
    groups: list[list[Word]] = [[]]
    for word in entries:
        duration, gap = (
            (groups[-1][-1].end - groups[-1][0].start, word.start - groups[-1][-1].end) if groups[-1] else (0, 0)
        )
        if (
            word.status == UNTRANSCRIBED
            or duration > MAX_SEGMENT_SECONDS
            or (duration > MIN_SEGMENT_SECONDS and gap >= MIN_PAUSE_SECONDS)
        ):
            groups.append([])
        if word.status not in (UNALIGNED, UNTRANSCRIBED):
            groups[-1].append(word)
    return [group for group in groups if group]
