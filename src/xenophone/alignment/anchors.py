"""Find anchors in a long recording: decode it with a biased n-gram, and match the hypothesis to the transcript."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Levenshtein

from xenophone.acoustic.model import AcousticModel
from xenophone.alignment.lenient import OTHER_SPEECH
from xenophone.arrays import Bools, Floats, Ints
from xenophone.language.kneser_ney import estimate_ngram
from xenophone.search.alignment import Alignment
from xenophone.search.building import build_graph
from xenophone.search.tokens import Pruning
from xenophone.search.viterbi import BeamSearch
from xenophone.search.vocabulary import Vocabulary

WINDOW_SECONDS = 60.0  # maximum duration decoded in one search
BEAM = 16.0  # of that search
MAX_ACTIVE = 1000  # HMM states in that search
NGRAM_ORDER = 3  # of the n-gram, and the number of consecutive words that make a match
REPEATED_PHRASE_LENGTH = 4  # words in a phrase whose repetition makes a match ambiguous
JUMP_RADIUS_WORDS = 80  # on each side of a jump in the matches, within which repeated phrases are discarded
TRANSCRIPT_REPEAT_COUNT = 4  # copies of the transcript in the n-gram's training text, which bias it


class Anchors(NamedTuple):
    """The recognised words and their matches. Each array has shape (word_count,)."""

    starts: Ints  # first frame
    ends: Ints  # frame after the last
    transcript_indices: Ints  # ascending; -1 where the word has no match


def find_anchors(model: AcousticModel, vocabulary: Vocabulary, words: Ints, frames: Floats) -> Anchors:
    """Decode a recording and match its words to the transcript. Homophones count as one word.

    Args:
        model: An acoustic model with a filler state.
        vocabulary: Has one word for each position in the transcript.
        words: The transcript's word indices, shape (word_count,).
        frames: Shape (frame_count, dimension).

    Returns:
        The recognised words.
    """
    first_homophones = dict[tuple[str, ...], int]()
    pronunciations = (
        vocabulary.pronunciations[variant].phones for variant in vocabulary.variant_offsets[words].tolist()
    )
    reference = [
        first_homophones.setdefault(phones, word) for phones, word in zip(pronunciations, words.tolist(), strict=True)
    ]
    path = _decode_with_biased_lm(model, vocabulary, reference, frames)
    first_phones, stop_phones = path.find_word_boundaries()
    frame_offsets = path.phone_frame_offsets
    ends = frame_offsets[stop_phones - 1] + path.durations[stop_phones - 1, : model.tree.min_phone_frames].sum(axis=1)
    return Anchors(
        frame_offsets[first_phones],
        ends,
        match_words(vocabulary.word_indices[path.variants[first_phones]].tolist(), reference),
    )


def _decode_with_biased_lm(
    model: AcousticModel, vocabulary: Vocabulary, reference: list[int], frames: Floats
) -> Alignment:
    ngram = estimate_ngram(
        [list(map(str, reference))] * TRANSCRIPT_REPEAT_COUNT, NGRAM_ORDER, [str(OTHER_SPEECH)]
    ).to_graph()
    word_indices = np.array([*map(int, ngram.words), -1], np.int32)
    graph = replace(ngram, words=vocabulary.words, word=word_indices[ngram.word], final=np.zeros_like(ngram.final))
    pruning = Pruning(BEAM, model.scorer.scale, MAX_ACTIVE, trace_states=True)
    search = BeamSearch(
        build_graph(graph, vocabulary, model.tree), model, pruning, np.zeros(len(vocabulary.word_indices))
    )
    edges = np.linspace(0, len(frames), 2 + len(frames) // model.frontend.to_frame_count(WINDOW_SECONDS)).astype(int)
    search_results = (search.decode_utterance(frames[start:stop]) for start, stop in pairwise(edges))
    paths = [search.trace_path(result) if result.is_complete else None for result in search_results]
    return Alignment.from_paths(paths, np.diff(edges), vocabulary.lengths > 0, model.tree.depth)


def match_words(hypothesis: list[int], reference: list[int]) -> Ints:
    """Match recognised words to transcript words.

    Where a sentence is repeated and one repetition was missed, the forward and the backward match disagree. A
    transcript error can make both wrong, so matches of repeated phrases near a jump are discarded.

    Args:
        hypothesis: The recognised word ids.
        reference: The transcript's word ids.

    Returns:
        The index in reference of each word of hypothesis, or -1; shape (len(hypothesis),).
    """
    forwards, backwards = (
        _match_forwards(hypothesis, reference),
        _match_forwards(hypothesis[::-1], reference[::-1])[::-1],
    )
    reference_indices = np.where((backwards >= 0) & (forwards == len(reference) - 1 - backwards), forwards, -1)
    matched_indices = np.flatnonzero(reference_indices >= 0)
    ambiguous_mask = np.zeros(len(reference), bool)
    for jump in np.flatnonzero(np.abs(np.diff(reference_indices[matched_indices] - matched_indices)) >= NGRAM_ORDER):
        for reference_index in reference_indices[matched_indices[jump : jump + 2]]:
            window = slice(max(reference_index - JUMP_RADIUS_WORDS, 0), reference_index + JUMP_RADIUS_WORDS)
            ambiguous_mask[window] |= _find_repeated_phrases(reference[window])
    reference_indices[matched_indices[ambiguous_mask[reference_indices[matched_indices]]]] = -1
    return reference_indices


def _find_repeated_phrases(words: list[int]) -> Bools:
    """Return whether each word is in a phrase that occurs more than once."""
    phrases = [tuple(words[start : start + REPEATED_PHRASE_LENGTH]) for start in range(len(words))]
    counts = Counter(phrases)
    return np.convolve([counts[phrase] > 1 for phrase in phrases], np.ones(REPEATED_PHRASE_LENGTH))[: len(words)] > 0


def _match_forwards(hypothesis: list[int], reference: list[int]) -> Ints:
    """Match n-grams by minimum edit distance, which stays synchronised through a repetitive text.

    It prefers substituting the words between a deleted and an inserted section to skipping both sections, so the
    unmatched ranges are matched again by their longest common subsequence.
    """
    ngram_ids = dict[tuple[int, ...], int]()
    hypothesis_ngrams, reference_ngrams = (
        [
            ngram_ids.setdefault(tuple(words[position : position + NGRAM_ORDER]), len(ngram_ids))
            for position in range(len(words) - NGRAM_ORDER + 1)
        ]
        for words in (hypothesis, reference)
    )
    blocks, position, reference_position = [], 0, 0
    for start, reference_start, size in Levenshtein.editops(hypothesis_ngrams, reference_ngrams).as_matching_blocks():
        if size >= NGRAM_ORDER or not size:  # the last block is empty, and lies at the end of both sequences
            common_blocks = LCSseq.editops(
                hypothesis_ngrams[position:start], reference_ngrams[reference_position:reference_start]
            ).as_matching_blocks()
            blocks += [
                *((position + a, reference_position + b, length) for a, b, length in common_blocks),
                (start, reference_start, size),
            ]
            position, reference_position = start + size, reference_start + size
    reference_indices, last_index = np.full(len(hypothesis), -1), -1
    for start, reference_start, size in blocks:
        for step in range(size and size + NGRAM_ORDER - 1):
            if reference_indices[start + step] < 0 and reference_start + step > last_index:
                reference_indices[start + step] = last_index = reference_start + step
    return reference_indices
