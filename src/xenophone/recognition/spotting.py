"""Keyword spotting. The words and phrases compete with a phone loop, which models all other speech."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.speech_detector import find_speech_detector
from xenophone.corpora.shards import Shard, build_feature_shards
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.wordgraph import word_loop
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.recognition.chunks import Recording, RecordingChunk, map_tasks, plan_tasks
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.feature_cache import analyse_chunk_with_cache, compute_frontend_digest, prepare_cache
from xenophone.recognition.networks import LOOP_PAUSE_PROBABILITY
from xenophone.recognition.settings import Decoding

FILLER_PHONE_COST = 3.5  # per phone of other speech; a word is a candidate wherever its loss per phone is lower
PHRASE_COST = 3.0  # of entering a word or phrase of the query
# A hit's log odds are these times (1, log phone count, loss per phone). Fitted on development languages.
LOG_ODDS_WEIGHTS = np.array([-5.0, 3.5, -0.63])
MAX_WORD_GAP_SECONDS = 0.5  # between the words of a phrase


class Hit(NamedTuple):
    """One occurrence of a searched word or phrase."""

    start: float  # seconds from the start of the recording
    end: float  # seconds from the start of the recording
    word: str  # the word or phrase, in its original spelling
    score: float  # from 0 to 1: approximately the probability that the hit is correct


class RecordingHits(NamedTuple):
    """The search result of one recording."""

    hits: list[Hit]  # by start time
    problem: str  # why the recording, or a chunk of it, could not be read


class _DecodedToken(NamedTuple):
    word: str
    start: float
    end: float
    phone_count: int
    loss: float


@dataclass(frozen=True)
class KeywordSpotter:
    """Searches recordings for words and phrases."""

    decoder: Decoder  # over a loop of the phrases and the filler phones
    phrases: dict[tuple[str, ...], str]  # the pronounced words of each phrase -> its original text
    cache_directory: Path | None = None  # where features are cached; None for no cache

    @classmethod
    def build(cls, model: Model, phrases: Sequence[str], cache_directory: Path | None = None) -> Self:
        """Build a spotter for a list of phrases.

        Args:
            model: The acoustic model and the pronunciations.
            phrases: The words and phrases to find.
            cache_directory: Where features are cached; None for no cache.

        Returns:
            The spotter.

        Raises:
            InputError: If cache_directory cannot be created, or a phrase cannot be pronounced.
        """
        prepare_cache(cache_directory)
        model, entries = model.pronounce_words(word_loop(phrases).words)
        pronounced_words = {word for word, variants in entries.items() if variants[0].phones}
        phones = sorted(model.acoustic.lexicon_phones.difference(NON_SPEECH))
        filler_entries = {
            f"<phone{index}>": [Pronunciation((phone,), 1.0, LOOP_PAUSE_PROBABILITY)]
            for index, phone in enumerate(phones)
        }
        loop = word_loop([*phrases, *filler_entries])
        filler_mask = np.array([*(word in filler_entries for word in loop.words), False])
        cost = np.where(filler_mask[loop.word], FILLER_PHONE_COST, PHRASE_COST * (loop.source == 0))
        search_model = replace(
            model,
            lang=replace(model.lang, lexicon=model.lang.lexicon | filler_entries),
            words=replace(loop, cost=cost.astype(np.float32)),
            weights=replace(model.weights, lm_weight=1 / model.acoustic.scorer.scale, word_penalty=0.0),
        )
        phrase_texts = {
            tuple(word for word in phrase.split() if word in pronounced_words): phrase for phrase in reversed(phrases)
        }
        decoder = Decoder.build(search_model, None, Decoding(beam=16.0, consensus=False), 0.0)
        detector = find_speech_detector(model.acoustic.frontend, model.files)
        return cls(replace(decoder, speech_detector=detector), phrase_texts, cache_directory)

    def find_hits(
        self, recordings: Sequence[Recording], threshold: float, progress: str = ""
    ) -> Iterator[RecordingHits]:
        """Search recordings in parallel.

        Args:
            recordings: Files or samples.
            threshold: The minimum score of a hit, from 0 to 1.
            progress: The label of a progress bar on the terminal; empty for none.

        Yields:
            The hits of each recording, in order.

        Raises:
            InputError: If threshold is out of range.
        """
        if not 0 <= threshold <= 1:
            raise InputError(f"The threshold is {threshold}. Give a score from 0 to 1.")
        segment_hits = chain.from_iterable(map_tasks(self._search_chunks, plan_tasks(recordings), progress))
        for _, group in groupby(segment_hits, lambda entry: entry[0]):
            _, hits, problems = zip(*group, strict=True)
            accepted_hits = [hit for hit in chain.from_iterable(hits) if hit.score >= threshold]
            yield RecordingHits(sorted(accepted_hits, key=lambda hit: hit.start), next(filter(None, problems), ""))

    @cached_property
    def _digest(self) -> str:
        return compute_frontend_digest(self.decoder.model.frontend)

    def _search_chunks(self, chunks: Sequence[RecordingChunk]) -> list[tuple[int, list[Hit], str]]:
        """Return the recording index, the hits and the error message of each segment of chunks."""
        frontend = self.decoder.model.frontend
        analysed = [
            segment
            for chunk in chunks
            for segment in analyse_chunk_with_cache(frontend, self._digest, chunk, self.cache_directory)
        ]
        speakers = [f"{segment.recording}{segment.speaker}" for segment, _ in analysed]
        shards = build_feature_shards([analysis for _, analysis in analysed], speakers, frontend)
        tokens_by_segment = {
            int(key): tokens
            for shard in shards
            for key, tokens in zip(shard.ids, self._decode_tokens(shard), strict=True)
        }
        return [
            (
                segment.recording,
                list(self._iter_hits(tokens_by_segment.get(index, []), segment.start)),
                analysis.error_message,
            )
            for index, (segment, analysis) in enumerate(analysed)
        ]

    def _decode_tokens(self, shard: Shard) -> list[list[_DecodedToken]]:
        """Return each utterance's words, and the filler phones between them."""
        decoder, vocabulary = self.decoder, self.decoder.network.vocabulary
        decoding_pass = decoder.run_pass(shard, *decoder.prepare_final_pass(shard))
        alignment = decoder.align_hypotheses(shard.list_utterance_slices(), decoding_pass)
        cumulative_losses = np.append(
            0,
            decoder.compute_losses(
                shard, decoding_pass, alignment.compute_frame_states(decoding_pass.model.tree)
            ).cumsum(),
        )
        frame_offsets, to_seconds = alignment.phone_frame_offsets, decoder.model.frontend.to_boundary_seconds
        tokens: list[list[_DecodedToken]] = [[] for _ in shard.ids]
        for first_phone, stop_phone in zip(*alignment.find_word_boundaries(), strict=True):
            utterance_index = np.searchsorted(alignment.phone_offsets, first_phone, side="right") - 1
            start, end = (
                to_seconds(int(frame_offsets[phone] - shard.frame_offsets[utterance_index]))
                for phone in (first_phone, stop_phone)
            )
            word = vocabulary.words[vocabulary.word_indices[alignment.variants[first_phone]]]
            tokens[utterance_index].append(
                _DecodedToken(
                    word,
                    start,
                    end,
                    stop_phone - first_phone,
                    cumulative_losses[frame_offsets[stop_phone]] - cumulative_losses[frame_offsets[first_phone]],
                )
            )
        return tokens

    def _iter_hits(self, tokens: Sequence[_DecodedToken], offset: float) -> Iterator[Hit]:
        """Yield every run of tokens that is a phrase, including those inside a longer phrase."""
        max_word_count = max(map(len, self.phrases))
        for first in range(len(tokens)):
            for last in range(first, min(first + max_word_count, len(tokens))):
                run = tokens[first : last + 1]
                if last > first and run[-1].start - run[-2].end > MAX_WORD_GAP_SECONDS:
                    break
                if phrase := self.phrases.get(tuple(token.word for token in run)):
                    phone_count = sum(token.phone_count for token in run)
                    log_odds = LOG_ODDS_WEIGHTS @ (
                        1,
                        math.log(phone_count),
                        sum(token.loss for token in run) / phone_count,
                    )
                    yield Hit(offset + run[0].start, offset + run[-1].end, phrase, 0.5 + 0.5 * math.tanh(log_odds / 2))
