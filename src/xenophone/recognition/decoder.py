"""The decoder that recipes, steps, the command, the library and streams all call."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Self

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model
from xenophone.acoustic.speech_detector import SpeechDetector, find_speech_detector
from xenophone.arrays import Floats, Ints
from xenophone.corpora.shards import Shard
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import WordGraph
from xenophone.parallel.pool import map_shards
from xenophone.recognition.frame_evidence import FrameEvidence, compute_frame_evidence, has_phone_posteriors
from xenophone.recognition.hypotheses import Hypotheses, find_hypotheses
from xenophone.recognition.language_memory import LanguageMemory
from xenophone.recognition.networks import DecodingNetwork, build_phone_network, build_word_network
from xenophone.recognition.rejection import (
    compute_confidence,
    compute_frame_losses,
    compute_weighted_confidence,
    get_rejection_threshold,
)
from xenophone.recognition.result import Result, TimedWord
from xenophone.recognition.result_builder import ResultBuilder, WordRange
from xenophone.recognition.settings import Decoding
from xenophone.recognition.word_confidence import compute_word_confidences, compute_word_features
from xenophone.search.alignment import Alignment
from xenophone.search.forced_alignment import Transcripts, align_frames
from xenophone.search.viterbi import BeamSearch
from xenophone.segmentation.vad import STREAM_VAD

# The passes before the last need only most phones correct, so they prune harder.
EARLY_BEAM_FACTOR = 0.8  # scales the beam
EARLY_MAX_ACTIVE_FACTOR = 0.3  # scales max_active
# A speaker group with little speech ("brief") is poorly matched by the model. With a low language model weight, the
# default beam would prune the correct path.
BRIEF_REFERENCE_LM_WEIGHT = 1.2  # below this scaled weight, the beam grows in inverse proportion
MAX_BRIEF_BEAM_FACTOR = 5 / 3  # upper bound of that growth
BRIEF_PRIOR_SCALE = 6.0  # scales the prior of such a group's fMLLR transform
MAX_FIRST_PASS_FRAMES = 6000  # per speaker group; with a third of this, a ported model makes more errors
MIN_ADAPTATION_SECONDS = 2.0  # a transform estimated on less speech gives no gain
PHONE_LOOP_SETTINGS = Decoding(beam=16.0, max_active=150)  # a smaller beam would be below the cost of entering a phone


class DecodingPass(NamedTuple):
    """The output of one decoding pass over a shard."""

    model: AcousticModel  # the model that scored the frames
    frames: Floats  # (frame_count, dimension), after the projection and any speaker transform
    hypotheses: list[Hypotheses]  # one per utterance


class _AlignedTokens(NamedTuple):
    """Aligned words or subword units. Each array has shape (token_count,)."""

    starts: Ints  # frames of the shard
    stops: Ints
    phone_counts: Ints
    agreements: Floats

    def select_rows(self, rows: slice) -> _AlignedTokens:
        """Return the tokens at rows."""
        return _AlignedTokens(self.starts[rows], self.stops[rows], self.phone_counts[rows], self.agreements[rows])

    def merge_ranges(self, ranges: Sequence[WordRange]) -> _AlignedTokens:
        """Return one token for each of ranges."""
        rows = (
            (
                self.starts[start],
                self.stops[stop - 1],
                self.phone_counts[start:stop].sum(),
                self.agreements[start:stop].min(),
            )
            for _, start, stop, _ in ranges
        )
        return _AlignedTokens(*map(np.array, zip(*rows, strict=True)))


@dataclass(frozen=True)
class Decoder:
    """Decodes shards of speech. It is immutable, so threads and workers can share one."""

    model: AcousticModel  # the acoustic model, with any phones that the words added
    lang: Lang  # gives the results' languages
    network: DecodingNetwork  # the compiled decoding graph
    settings: Decoding  # of the search and of adaptation
    threshold: float | None  # minimum confidence of a result; None rejects only noise, and 0 nothing
    speech_detector: SpeechDetector | None = None  # masks non-speech frames before the search

    @classmethod
    def build(
        cls,
        model: Model,
        words: WordGraph | None = None,
        settings: Decoding | None = None,
        reject: float | None = None,
    ) -> Self:
        """Build a decoder for a word graph. A graph without words gives a phone loop.

        Args:
            model: The acoustic model, the lang and the default word graph.
            words: The word graph; by default model.words.
            settings: Of the search; by default `Decoding()`.
            reject: The minimum confidence of a result, from 0 to 1; by default the model's threshold.

        Returns:
            The decoder.

        Raises:
            InputError: If reject is out of range, or a word of a list or grammar has no pronunciation.
        """
        if words is not None:
            model = model.replace_word_graph(words)
        threshold = get_rejection_threshold(model if reject is None else replace(model, reject=reject))
        if model.words.words:
            model, network = build_word_network(model, forced=threshold == 0)
        else:
            network = build_phone_network(model.acoustic, model.weights, forced=threshold == 0)
        detector = None if threshold == 0 else find_speech_detector(model.acoustic.frontend, model.files)
        return cls(model.acoustic, model.lang, network, settings or Decoding(), threshold, detector)

    @classmethod
    def build_phone_decoder(cls, model: Model, settings: Decoding | None = None) -> Self:
        """Build a decoder for a free phone loop, which rejects nothing.

        Args:
            model: Its word graph is ignored.
            settings: Of the search; by default `Decoding()`.

        Returns:
            The decoder, whose results have phones as their words.
        """
        return cls.build(model, EMPTY_WORD_GRAPH, settings, 0.0)

    def decode(self, shards: Sequence[Shard]) -> dict[str, Result]:
        """Decode shards in parallel.

        Args:
            shards: The speech.

        Returns:
            The result of each utterance id.
        """
        results = map_shards(self.decode_shard, shards, "decoding")
        return {
            utterance_id: result
            for shard, shard_results in zip(shards, results, strict=True)
            for utterance_id, result in zip(shard.ids, shard_results, strict=True)
        }

    def decode_shard(self, shard: Shard) -> list[Result]:
        """Adapt to a shard's speakers and decode its utterances.

        Args:
            shard: The speech.

        Returns:
            One result per utterance, in the order of shard.ids.
        """
        return self.build_results(
            shard, self.run_pass(shard, *self.prepare_final_pass(shard), lattice=self.needs_nbest)
        )[0]

    @property
    def is_adaptive(self) -> bool:
        """Whether speaker transforms are estimated before the final pass."""
        is_requested = self.settings.adapt == "true" or (
            self.settings.adapt == "auto" and self.model.unadapted is not None
        )
        return is_requested and self.model.adapter is not None

    @property
    def needs_nbest(self) -> bool:
        """Whether the search must list competing hypotheses.

        With subword units they are mostly other segmentations of the same words, and slow to list, so only `nbest`
        requests them.
        """
        return self.settings.nbest > 0 or (
            (self.settings.consensus or self.settings.ctm) and not self.network.has_subwords
        )

    def prepare_final_pass(self, shard: Shard) -> tuple[AcousticModel, Floats]:
        """Estimate speaker transforms on the hypotheses of early passes, and apply them.

        An unconstrained transform of a few seconds would only confirm the first pass's errors. Short speaker groups
        therefore get a strongly regularised one, towards the speaker-independent model.

        Args:
            shard: The speech.

        Returns:
            The model for the final pass, and its features, shape (frame_count, dimension).
        """
        band_decoder = self.narrowband_decoder if shard.is_narrowband else self
        model, pass_count = band_decoder.model, self.settings.adapt_passes * self.is_adaptive
        unadapted = (model.adapter.refine_means(model, shard) if model.adapter else shard).compute_features(
            model.projection
        )
        unadapted = self.mask_non_speech(unadapted, shard.list_utterance_slices())

        lengths = np.diff(shard.frame_offsets[shard.speaker_group_offsets])
        adaptable_mask = np.repeat(lengths >= model.frontend.to_frame_count(MIN_ADAPTATION_SECONDS), lengths)
        pass_count *= bool(adaptable_mask.any())

        # The first of several transforms only initialises the next pass, so a subset of the utterances suffices.
        frame_limits = iter([MAX_FIRST_PASS_FRAMES] * (pass_count > 1 and not shard.has_short_speaker_groups))

        def compute_states(model: AcousticModel, frames: Floats) -> Ints:
            group_spans = _subsample_utterances(
                shard.list_slices_by_speaker_group(), next(frame_limits, shard.frame_count)
            )
            spans, frame_states = list(chain(*group_spans)), np.full(len(frames), -1)
            early_pass = DecodingPass(
                model,
                frames,
                self._decode_groups(
                    self.build_search(model, shard.has_short_speaker_groups, is_early_pass=True), frames, group_spans
                ),
            )
            frame_states[np.r_[*spans]] = self.align_hypotheses(spans, early_pass).compute_frame_states(model.tree)
            return np.where(adaptable_mask, frame_states, -1)

        if shard.has_short_speaker_groups:
            return band_decoder.speaker_independent_model.adapt_to_speakers(
                unadapted, shard.list_speaker_group_slices(), compute_states, min(pass_count, 1), BRIEF_PRIOR_SCALE
            )
        return model.adapt_to_speakers(unadapted, shard.list_speaker_group_slices(), compute_states, pass_count)

    def mask_non_speech(self, frames: Floats, spans: Sequence[slice]) -> Floats:
        """Replace music and other non-speech by silence, if there is a speech detector.

        Args:
            frames: Shape (frame_count, dimension).
            spans: The frames of each utterance.

        Returns:
            The masked frames, of the same shape.
        """
        detector = self.speech_detector
        return detector.mask_non_speech(self.model.frontend, frames, spans) if detector else frames

    def run_pass(self, shard: Shard, model: AcousticModel, frames: Floats, lattice: bool = False) -> DecodingPass:
        """Search every utterance of a shard once.

        Args:
            shard: Gives the utterance and speaker group boundaries.
            model: From prepare_final_pass.
            frames: From prepare_final_pass, shape (frame_count, dimension).
            lattice: Also list competing hypotheses.

        Returns:
            The hypotheses, with model and frames.
        """
        search = self.build_search(model, shard.has_short_speaker_groups, lattice=lattice)
        return DecodingPass(model, frames, self._decode_groups(search, frames, shard.list_slices_by_speaker_group()))

    def _decode_groups(self, search: BeamSearch, frames: Floats, group_spans: list[list[slice]]) -> list[Hypotheses]:
        """Decode the utterances of each speaker group in order, resetting the language memory between groups."""
        language_memory, hypotheses = self.build_language_memory(search), []
        for spans in group_spans:
            language_memory.reset()
            for span in spans:
                hypotheses.append(self.decode_utterance(search, frames[span]))
                language_memory.add_utterance(hypotheses[-1].labels[0])
        return hypotheses

    def build_search(
        self, model: AcousticModel, is_brief: bool, is_early_pass: bool = False, lattice: bool = False
    ) -> BeamSearch:
        """Build a beam search over the decoding graph.

        Args:
            model: Scores the frames.
            is_brief: The speaker groups are short, which may widen the beam.
            is_early_pass: The pass precedes the final one, which tightens the pruning.
            lattice: Retain the links from which competing hypotheses are listed.

        Returns:
            A new search.
        """
        lm_weight = (self.settings.lm_weight or self.network.weights.lm_weight) * model.scorer.scale
        beam_factor = min(max(1, is_brief * BRIEF_REFERENCE_LM_WEIGHT / lm_weight), MAX_BRIEF_BEAM_FACTOR) * (
            EARLY_BEAM_FACTOR if is_early_pass else 1
        )
        return self.network.build_search(
            model, self.settings, (beam_factor, EARLY_MAX_ACTIVE_FACTOR if is_early_pass else 1), lattice
        )

    def decode_utterance(self, search: BeamSearch, frames: Floats) -> Hypotheses:
        """Search one utterance.

        Args:
            search: From build_search.
            frames: Shape (frame_count, dimension).

        Returns:
            The best label sequence, and its competitors if search retains a lattice.
        """
        return find_hypotheses(search, frames, self.network.vocabulary.word_indices, self.settings)

    def build_language_memory(self, *searches: BeamSearch) -> LanguageMemory:
        """Build a language memory of `settings.language_memory` utterances.

        Args:
            *searches: The searches whose word costs it updates.

        Returns:
            An empty memory.
        """
        return LanguageMemory(self.network.vocabulary, self.settings.language_memory, searches)

    def align_hypotheses(self, spans: Sequence[slice], decoding_pass: DecodingPass) -> Alignment:
        """Force-align each utterance to its first hypothesis.

        Args:
            spans: The frames of each utterance of decoding_pass.
            decoding_pass: The hypotheses, the model and the frames.

        Returns:
            The alignment of all the utterances.
        """
        vocabulary = self.network.vocabulary
        transcripts = Transcripts.from_sentences(
            [vocabulary.word_indices[hypotheses.labels[0]].tolist() for hypotheses in decoding_pass.hypotheses]
        )
        return align_frames(decoding_pass.model, vocabulary, transcripts, decoding_pass.frames, spans)[0]

    def compute_agreements(self, decoding_pass: DecodingPass, alignment: Alignment) -> Floats:
        """Compute, for each aligned word, the total posterior of the hypotheses that contain it at that position.

        Args:
            decoding_pass: The hypotheses.
            alignment: From align_hypotheses.

        Returns:
            Posteriors of the words that have phones, shape (word_count,).
        """
        vocabulary, agreements = self.network.vocabulary, list[Floats]([np.zeros(0)])
        for hypotheses, is_aligned in zip(decoding_pass.hypotheses, alignment.aligned_mask, strict=True):
            if is_aligned:
                agreements.append(
                    hypotheses.compute_agreement(vocabulary.word_indices)[vocabulary.lengths[hypotheses.labels[0]] > 0]
                )
        return np.concatenate(agreements)

    def compute_losses(self, shard: Shard, decoding_pass: DecodingPass, states: Ints) -> Floats:
        """Compute the log probability that each frame loses against the best path of a phone loop.

        Args:
            shard: Gives the utterance boundaries.
            decoding_pass: The model and the frames.
            states: The aligned state of each frame, or -1, shape (frame_count,).

        Returns:
            The losses, shape (frame_count,).
        """
        return compute_frame_losses(
            decoding_pass.model,
            self._phone_loop.build_search(decoding_pass.model, PHONE_LOOP_SETTINGS),
            decoding_pass.frames,
            shard.list_utterance_slices(),
            states,
        )

    def build_results(self, shard: Shard, decoding_pass: DecodingPass) -> tuple[list[Result], Ints | None]:
        """Convert hypotheses to results, and reject those below the threshold.

        Times and confidences cost two more passes, so they are computed only for a positive threshold or with
        `settings.ctm`.

        Args:
            shard: The speech.
            decoding_pass: The final pass over shard.

        Returns:
            One result per utterance, and the aligned state of each frame, shape (frame_count,), or None if no times
            were computed.
        """
        frontend, normalised, spans = self.model.frontend, shard.load_normalised_frames(), shard.list_utterance_slices()
        silence_mask = [STREAM_VAD.is_stationary(frontend.compute_levels(normalised[span])) for span in spans]
        noise_mask = [
            is_silent or frontend.is_noise(normalised[span])
            for is_silent, span in zip(silence_mask, spans, strict=True)
        ]
        to_seconds, states = frontend.to_boundary_seconds, None
        results = [
            replace(
                self.result_builder.build_result(
                    hypotheses.labels[0], to_seconds(0), to_seconds(span.stop - span.start)
                ),
                alternatives=tuple(self._iter_alternatives(hypotheses)),
            )
            for hypotheses, span in zip(decoding_pass.hypotheses, spans, strict=True)
        ]
        if self.threshold or self.settings.ctm:
            alignment = self.align_hypotheses(spans, decoding_pass)
            states = alignment.compute_frame_states(decoding_pass.model.tree)
            is_reliable = [
                hypotheses.is_complete and not is_noise
                for hypotheses, is_noise in zip(decoding_pass.hypotheses, noise_mask, strict=True)
            ]
            results = self._add_times_and_confidences(results, shard, decoding_pass, alignment, is_reliable)
        if self.threshold == 0:
            return results, states
        rejections = (
            is_stationary
            or (is_noise or not result.closest if self.threshold is None else result.confidence < self.threshold)
            for result, is_stationary, is_noise in zip(results, silence_mask, noise_mask, strict=True)
        )
        return [
            result.refused() if is_rejected else result for result, is_rejected in zip(results, rejections, strict=True)
        ], states

    @cached_property
    def narrowband_decoder(self) -> Self:
        """A copy whose model is converted for telephone speech."""
        return (
            replace(self, model=self.model.adapter.build_narrowband_model(self.model)) if self.model.adapter else self
        )

    @cached_property
    def speaker_independent_model(self) -> AcousticModel:
        """The model for speech whose speaker transform is not reliably known."""
        return self.model.adapter.build_speaker_independent_model(self.model) if self.model.adapter else self.model

    @cached_property
    def result_builder(self) -> ResultBuilder:
        """The converter from this graph's labels to results."""
        return ResultBuilder(self.network.vocabulary, self.lang)

    @cached_property
    def _phone_loop(self) -> DecodingNetwork:
        return build_phone_network(self.model, self.network.weights)

    def _iter_alternatives(self, hypotheses: Hypotheses) -> Iterable[tuple[tuple[str, ...], float]]:
        word_sequences = (
            self.result_builder.build_result(labels).words for labels in hypotheses.labels[: self.settings.nbest]
        )
        return zip(word_sequences, hypotheses.posteriors.tolist(), strict=False)

    def _add_times_and_confidences(
        self,
        results: Sequence[Result],
        shard: Shard,
        decoding_pass: DecodingPass,
        alignment: Alignment,
        is_reliable: Sequence[bool],
    ) -> list[Result]:
        """Return results with timed words. Every confidence of an utterance that is not is_reliable is 0."""
        states, evidence = alignment.compute_frame_states(decoding_pass.model.tree), None
        if has_phone_posteriors(decoding_pass.model):
            evidence = compute_frame_evidence(decoding_pass.model, decoding_pass.frames, states)
        losses = evidence.weighted_loss if evidence else self.compute_losses(shard, decoding_pass, states)
        start_indices, stop_indices = alignment.find_word_boundaries()
        phone_frames = alignment.phone_frame_offsets
        all_tokens = _AlignedTokens(
            phone_frames[start_indices],
            phone_frames[stop_indices],
            stop_indices - start_indices,
            self.compute_agreements(decoding_pass, alignment),
        )
        token_offsets, frontend = np.searchsorted(start_indices, alignment.phone_offsets), self.model.frontend
        origin, frame_seconds = frontend.to_boundary_seconds(0), frontend.shift / frontend.rate
        timed_results = list(results)
        for index, (hypotheses, span) in enumerate(
            zip(decoding_pass.hypotheses, shard.list_utterance_slices(), strict=True)
        ):
            tokens = all_tokens.select_rows(slice(token_offsets[index], token_offsets[index + 1]))
            if not len(tokens.starts):
                continue
            labels = hypotheses.labels[0]
            confidence = is_reliable[index] * self._compute_confidence(float(losses[span].sum()), labels)
            timed_results[index] = replace(results[index], confidence=confidence)
            if ranges := self.result_builder.find_word_ranges(labels):
                words = tokens.merge_ranges(ranges)
                confidences = self._compute_word_confidences(words, ranges, span, evidence, confidence)
                starts, ends = (origin + frame_seconds * (edges - span.start) for edges in (words.starts, words.stops))
                columns = [word_range.word for word_range in ranges], starts.tolist(), ends.tolist(), confidences
                timed = tuple(map(TimedWord, *columns, strict=True))
                timed_results[index] = replace(
                    timed_results[index], start=timed[0].start, end=timed[-1].end, timed=timed
                )
        return timed_results

    def _compute_confidence(self, loss: float, labels: Sequence[int]) -> float:
        network = self.network
        phone_count, tolerance = int(network.vocabulary.lengths[labels].sum()), network.weights.tolerance
        if has_phone_posteriors(self.model):
            return compute_weighted_confidence(
                loss, phone_count, network.word_count if network.is_finite else 1, tolerance
            )
        return compute_confidence(loss, phone_count, tolerance)

    def _compute_word_confidences(
        self,
        words: _AlignedTokens,
        ranges: Sequence[WordRange],
        span: slice,
        evidence: FrameEvidence | None,
        confidence: float,
    ) -> list[float]:
        """Apply the regression only to the graphs it was fitted on: word loops and n-grams.

        The words of a list entry are accepted or rejected together.
        """
        if evidence is None or self.network.is_finite or not confidence:
            return (confidence * words.agreements).tolist()
        features = compute_word_features(
            evidence,
            span,
            np.column_stack([words.starts, words.stops]),
            words.phone_counts,
            None if self.network.has_subwords else words.agreements,
            [word_range.is_from_subwords for word_range in ranges],
        )
        return compute_word_confidences(features).tolist()


def _subsample_utterances(group_spans: list[list[slice]], target_frame_count: int) -> list[list[slice]]:
    """Select about target_frame_count frames of each group, at a stride since neighbours often repeat words."""
    return [spans[:: -(-(spans[-1].stop - spans[0].start) // target_frame_count)] for spans in group_spans]
