"""Align transcripts of any length, which may contain unknown words and errors.

A long recording is split at anchor words. A mixture model then adapts to each speaker, a search that may skip words and
speech corrects the transcript, and each boundary moves to its posterior median.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from xenophone.acoustic.filler import add_filler_state, smooth_model
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, validate_phones
from xenophone.acoustic.speech_detector import SpeechDetector, find_speech_detector
from xenophone.alignment.boundaries import refine_boundaries
from xenophone.alignment.lenient import EXTRA_WORDS
from xenophone.alignment.non_speech import find_non_speech
from xenophone.alignment.passes import FILLER_PENALTY, SegmentAligner
from xenophone.alignment.path_reader import EDGE_PADDING_SECONDS, AlignmentInput, PathReader, TokenPronunciations
from xenophone.alignment.result import G2P_PREDICTED, KNOWN, UNKNOWN, Aligned
from xenophone.alignment.transcript_segments import LONG_UTTERANCE_SECONDS, AlignmentSegment, split_long_utterance
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.corpora.datadir import describe_excess_length
from xenophone.corpora.feature_extraction import UtteranceFeatures
from xenophone.corpora.shards import Shard, build_feature_shards
from xenophone.features.cepstral.projection import project_features
from xenophone.features.frontend import FrontEnd
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Pronouncer
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.symbols import GARBAGE
from xenophone.search.forced_alignment import TOO_SHORT, Transcripts
from xenophone.search.vocabulary import Vocabulary, compile_vocabulary

FMLLR_PRIOR_SCALE = 3.08  # with less, a transform can make one sentence fit the transcript of another
TARGET_ADAPTATION_SECONDS = 90.0  # of a speaker's audio, from which a transform is estimated
FIRST_PASS_FILLER_PENALTY = 0.07  # log probability per frame, subtracted from the filler's score


class _AlignmentTask(NamedTuple):
    shard: Shard
    items: list[AlignmentInput]


def pronounce_transcripts(
    model: Model, transcripts: Sequence[Sequence[str]]
) -> tuple[Model, dict[str, TokenPronunciations]]:
    """Look up or predict the pronunciations of the transcripts' tokens.

    Args:
        model: Its lang gives the lexicon and the G2P.
        transcripts: The tokens of each utterance.

    Returns:
        The model, extended with any phones that the tokens need, and the entry of each token. Punctuation has no entry,
        and a token without a pronunciation gets the garbage phone.

    Raises:
        InputError: If model has no language, lexicon or letters, or cannot represent a phone.
    """
    if not (model.lang.language or model.lang.lexicon or model.lang.letters):
        raise InputError("The model has no language. Give a language, a lexicon or a table of letters.")
    pronouncer, entries = Pronouncer(model.lang), {}
    for token in dict.fromkeys(token for words in transcripts for token in words):
        pronunciations = pronouncer.pronounce_token(token)
        if not pronunciations or pronunciations[0].phones == (GARBAGE,):
            entries[token] = TokenPronunciations([Pronunciation((GARBAGE,))], UNKNOWN)
        elif variants := [variant for variant in pronunciations if variant.phones]:
            is_predicted = any(word in pronouncer.g2p_entries for word in pronouncer.normalise_token(token))
            entries[token] = TokenPronunciations(variants, G2P_PREDICTED if is_predicted else KNOWN)
    model = model.extend_phone_set(phone for entry in entries.values() for v in entry.variants for phone in v.phones)
    validate_phones({token: entry.variants for token, entry in entries.items()}, model.acoustic, model.lang)
    return model, entries


def _compute_transform_spans(shard: Shard, target_frame_count: int) -> list[slice]:
    """Return the frames of each transform. A long recording gets several, since its speaker may change."""
    edges = [0]
    for start, stop in pairwise(shard.speaker_group_offsets):
        frame_offsets = shard.frame_offsets[start : stop + 1]
        span_count = (
            round((frame_offsets[-1] - frame_offsets[0]) / target_frame_count)
            if np.diff(frame_offsets).max() >= target_frame_count
            else 1
        )
        edges += np.linspace(frame_offsets[0], frame_offsets[-1], span_count + 1)[1:].astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]


def _pad_with_silence(recording: UtteranceFeatures, frontend: FrontEnd) -> UtteranceFeatures:
    """Repeat the lowest-energy frame at both ends. Otherwise a pause too short for the model would join the word."""
    if not len(frames := recording.frames):
        return recording
    padding = np.tile(
        frames[frontend.compute_levels(frames).argmin()], (frontend.to_frame_count(EDGE_PADDING_SECONDS), 1)
    )
    return replace(recording, frames=np.vstack([padding, frames, padding]))


@dataclass(frozen=True)
class Aligner:
    """Aligns transcripts to speech. It is immutable, so threads and workers can share one."""

    full_model: Model  # with the lang and the auxiliary files
    model: AcousticModel  # the timing model if there is one, else the acoustic model
    first_pass_model: AcousticModel  # smoothed, with a filler state, for speech without a transform
    final_pass_model: AcousticModel  # with a filler state
    is_adaptive: bool  # speaker transforms are estimated
    strict: bool  # no word is skipped, and there is no untranscribed speech

    @classmethod
    def build(cls, full_model: Model, adapt: bool = True, strict: bool = False) -> Self:
        """Build an aligner.

        Args:
            full_model: The model.
            adapt: Estimate speaker transforms, if the model has an adapter.
            strict: Assume that the transcript is exact: align every word, and treat nothing else as speech.

        Returns:
            The aligner.
        """
        model = full_model.timing or full_model.acoustic
        if model.tree.blank:  # a pause scores the same as the blank after a phone; break the tie for the pause
            model = replace(model, pause_probability=0.9)
        adapt, scale = adapt and model.adapter is not None, model.scorer.scale
        final_pass_model = add_filler_state(model if adapt else model.first_pass, FILLER_PENALTY / scale)
        return cls(
            full_model,
            model,
            add_filler_state(smooth_model(model.first_pass), FIRST_PASS_FILLER_PENALTY / scale),
            final_pass_model,
            adapt,
            strict,
        )

    @cached_property
    def _speech_detector(self) -> SpeechDetector | None:
        return find_speech_detector(self.model.frontend, self.full_model.files)

    def _mask_non_speech(self, frames: Floats, spans: Sequence[slice], phone_counts: Sequence[int]) -> Floats:
        """Return frames with silence in place of long non-speech. Each of spans has one of phone_counts."""
        if (detector := self._speech_detector) is None:
            return frames
        masked = frames.copy()
        for span, phone_count in zip(spans, phone_counts, strict=True):
            is_masked = find_non_speech(detector, self.model, frames[span], phone_count)
            masked[span][is_masked] = detector.silence_frame
        return masked

    @cached_property
    def _narrowband_aligner(self) -> Self:
        if not self.model.adapter:
            return self
        narrowband_model = replace(
            self.full_model, acoustic=self.model.adapter.build_narrowband_model(self.model), timing=None
        )
        return self.build(narrowband_model, self.is_adaptive, self.strict)

    def align_texts(self, recordings: Sequence[UtteranceFeatures], texts: Sequence[str]) -> list[Aligned]:
        """Tokenize, pronounce and align texts, treating each recording as a separate speaker.

        Args:
            recordings: Features from the front end of `model`.
            texts: The raw transcript of each recording.

        Returns:
            One result per recording. One that cannot be aligned has a `failure`.

        Raises:
            InputError: If the model cannot pronounce the texts (see pronounce_transcripts).
        """
        items = []
        for index, (recording, text) in enumerate(zip(recordings, texts, strict=True)):
            if problem := recording.error_message or describe_excess_length(len(text), recording.duration_seconds):
                recording, text = UtteranceFeatures.from_error(self.model.frontend, problem), ""
            items.append(AlignmentInput(recording, self.full_model.lang.tokenize(text), str(index)))
        extended_model, entries = pronounce_transcripts(self.full_model, [item.words for item in items])
        is_unchanged = (
            extended_model.acoustic is self.full_model.acoustic and extended_model.timing is self.full_model.timing
        )
        return (self if is_unchanged else self.build(extended_model, self.is_adaptive, self.strict)).align(
            items, entries
        )

    def align(self, items: Sequence[AlignmentInput], entries: Mapping[str, TokenPronunciations]) -> list[Aligned]:
        """Align utterances. Those of one speaker use the same transform.

        Args:
            items: The utterances, with features from the front end of `model`.
            entries: From pronounce_transcripts. Tokens without an entry are dropped.

        Returns:
            One result per item. One that cannot be aligned has a `failure`.
        """
        items = [item._replace(words=[word for word in item.words if word in entries]) for item in items]
        results = [Aligned(item.start, item.start, failure=item.recording.error_message) for item in items]
        recordings = [_pad_with_silence(item.recording, self.model.frontend) for item in items]
        shards = build_feature_shards(recordings, [item.speaker for item in items], self.model.frontend)
        del recordings  # free the padded copies, which are large for long recordings
        tasks = [_AlignmentTask(shard, [items[int(item_id)] for item_id in shard.ids]) for shard in shards]
        shard_results = map_shards(lambda task: self._align_shard(task, entries), tasks, "aligning", local_only=True)
        for shard, aligned in zip(shards, shard_results, strict=True):
            for item_id, result in zip(shard.ids, aligned, strict=True):
                results[int(item_id)] = result
        return results

    def _align_shard(self, task: _AlignmentTask, entries: Mapping[str, TokenPronunciations]) -> list[Aligned]:
        # Each token position is a distinct vocabulary word, so that a path shows which positions it skipped.
        tokens = [word for item in task.items for word in item.words]
        variants = [*EXTRA_WORDS, *(entries[token].variants for token in tokens)]
        names = [str(word_index) for word_index in range(len(variants))]
        vocabulary = compile_vocabulary(names, dict(zip(names, variants, strict=True)), self.model)
        word_offsets = compute_offsets([len(item.words) for item in task.items])
        transcripts = Transcripts(word_offsets, np.arange(len(EXTRA_WORDS), len(names), dtype=np.int32))
        band_aligner = self._narrowband_aligner if task.shard.is_narrowband else self
        reader, failures = band_aligner._search_shard(task.shard, vocabulary, transcripts)
        results = []
        for index, (item, failure) in enumerate(zip(task.items, failures, strict=True)):
            words = () if failure else reader.iter_words(index, item, transcripts[index], entries)
            failure += f" for {len(item.words)} words" * (failure == TOO_SHORT)
            results.append(Aligned(item.start, item.start + item.recording.duration_seconds, tuple(words), failure))
        return results

    def _search_shard(
        self, shard: Shard, vocabulary: Vocabulary, transcripts: Transcripts
    ) -> tuple[PathReader, list[str]]:
        """Return a reader of the shard's alignment, and each utterance's failure message."""
        phone_counts = [int(vocabulary.min_lengths[transcripts[index]].sum()) for index in range(len(shard.ids))]
        normalised = self._mask_non_speech(shard.load_normalised_frames(), shard.list_utterance_slices(), phone_counts)
        unadapted = project_features(normalised, shard.frame_offsets, self.model.projection)
        segments_by_utterance = [
            split_long_utterance(self.first_pass_model, vocabulary, transcripts[index], unadapted, span, self.strict)
            for index, span in enumerate(shard.list_utterance_slices())
        ]
        segments, segment_offsets = (
            [segment for group in segments_by_utterance for segment in group],
            compute_offsets([len(group) for group in segments_by_utterance]),
        )
        frames = self._adapt_features(shard, vocabulary, segments, unadapted)
        segment_aligner = SegmentAligner(self.final_pass_model, vocabulary, frames)
        path, margins, failures = (
            segment_aligner.align_strict_graphs(segments)
            if self.strict
            else segment_aligner.align_lenient_graphs(segments)
        )
        boundaries = refine_boundaries(
            self.final_pass_model, path, frames, self.model.frontend.select_spectral_columns(normalised)
        )
        reader = PathReader(
            self.model,
            vocabulary,
            replace(path, phone_offsets=path.phone_offsets[segment_offsets]),
            boundaries,
            margins,
        )
        return reader, [max(failures[start:stop]) for start, stop in pairwise(segment_offsets)]

    def _adapt_features(
        self, shard: Shard, vocabulary: Vocabulary, segments: list[AlignmentSegment], unadapted: Floats
    ) -> Floats:
        transform_spans = _compute_transform_spans(shard, self.model.frontend.to_frame_count(LONG_UTTERANCE_SECONDS))
        adaptation_segments = _select_adaptation_segments(
            segments, transform_spans, self.model.frontend.to_frame_count(TARGET_ADAPTATION_SECONDS)
        )
        # Before adaptation, a low likelihood is weak evidence of a transcript error.
        models = iter((self.first_pass_model, self.final_pass_model))

        def compute_states(_: AcousticModel, frames: Floats) -> Ints:
            return SegmentAligner(next(models), vocabulary, frames).compute_frame_states(adaptation_segments)

        pass_count = (1 if shard.has_short_speaker_groups else 2) if self.is_adaptive and adaptation_segments else 0
        return self.model.adapt_to_speakers(unadapted, transform_spans, compute_states, pass_count, FMLLR_PRIOR_SCALE)[
            1
        ]


def _select_adaptation_segments(
    segments: list[AlignmentSegment], transform_spans: list[slice], target_frame_count: int
) -> list[AlignmentSegment]:
    """Select reliable segments at a stride that gives about target_frame_count frames per transform."""
    span_indices = np.searchsorted(
        [span.stop for span in transform_spans], [segment.span.start for segment in segments], side="right"
    )
    strides = [-(-(span.stop - span.start) // target_frame_count) for span in transform_spans]
    ranks = np.arange(len(segments)) - np.searchsorted(span_indices, span_indices)
    return [
        candidate
        for candidate, span_index, rank in zip(segments, span_indices, ranks, strict=True)
        if candidate.is_reliable and rank % strides[span_index] == 0
    ]
