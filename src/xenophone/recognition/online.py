"""The online front ends and the online search of a stream."""

from typing import NamedTuple, override

import numpy as np

from xenophone.acoustic.tree import MAX_STATES_PER_PHONE, POSITION_COUNT
from xenophone.arrays import Floats, Ints
from xenophone.corpora.feature_extraction import MIN_FRAME_COUNT
from xenophone.corpora.shards import Shard
from xenophone.features.cepstral.cepstra import compute_cepstra
from xenophone.features.cepstral.denoise import estimate_background
from xenophone.features.cepstral.dropouts import fill_dropouts
from xenophone.features.cepstral.live import UtteranceBuffer
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.features.cepstral.projection import CONTEXT_FRAMES, apply_transforms, project_features
from xenophone.features.frontend import FrontEnd
from xenophone.phonetics.symbols import NON_SPEECH
from xenophone.recognition.decoder import MIN_ADAPTATION_SECONDS, Decoder, DecodingPass
from xenophone.recognition.networks import LATTICE_BEAM
from xenophone.recognition.result import Result
from xenophone.simd import LANE_COUNT

MIN_HISTORY_SECONDS = 1.0  # of earlier speech, from which the running mean needs no correction by the model
MAX_ADAPTATION_SECONDS = 30.0  # of accepted speech from which a speaker's transform is estimated
MIN_RECOMPUTE_SECONDS = 0.45  # of new audio between two analyses of an unfinished utterance
# Recomputing after this fraction more audio bounds the total cost at five times that of the final features.
RECOMPUTE_GROWTH = 0.25


class FeatureUpdate(NamedTuple):
    """Features of an unfinished utterance."""

    features: Floats  # (frame_count, dimension), after the projection
    is_restart: bool  # they start at the utterance's first frame, and replace all earlier updates


class OnlineFrontEnd:
    """Computes a stream's features with any front end. For partial results, it analyses the utterance repeatedly."""

    is_incremental = False  # partial features are cheap, so they are always searched, and help the endpointing

    def __init__(self, frontend: FrontEnd) -> None:
        """Start without a speaker history.

        Args:
            frontend: The model's front end.
        """
        self.frontend = frontend
        self.reset()

    def reset(self) -> None:
        """Clear the speaker's running mean."""
        self._history: Floats = np.zeros(self.frontend.width + 1)
        self.start_utterance()

    def start_utterance(self) -> None:
        """Prepare for a buffer that holds a new utterance."""
        self._analysed_seconds = 0.0

    @property
    def history_seconds(self) -> float:
        """The duration of the earlier speech in the running mean."""
        return float(self._history[-1]) * self.frontend.shift / self.frontend.rate

    def compute_partial(self, buffer: UtteranceBuffer, projection: Floats) -> FeatureUpdate | None:
        """Compute the features for a partial result.

        Args:
            buffer: The utterance so far.
            projection: From OnlineSearch.projection.

        Returns:
            The new features, or None to wait for more audio.
        """
        seconds = buffer.frame_count * buffer.frame_seconds
        if seconds - self._analysed_seconds < max(MIN_RECOMPUTE_SECONDS, RECOMPUTE_GROWTH * self._analysed_seconds):
            return None
        self._analysed_seconds = seconds
        shard = self.compute_final_frames(buffer)
        return FeatureUpdate(shard.compute_features(projection), is_restart=True) if shard else None

    def compute_final_frames(self, buffer: UtteranceBuffer) -> Shard | None:
        """Compute the whole utterance's frames, as for a file.

        Args:
            buffer: The finished utterance.

        Returns:
            A shard of one utterance, with the running mean, or None if the utterance is too short.
        """
        if len(frames := self.frontend.compute_features(buffer.samples)) < MIN_FRAME_COUNT:
            return None
        self._sums = self.frontend.compute_mean_statistics(frames) + self._history
        means = self.frontend.compute_means(self._sums[None], np.zeros(1, int))
        return Shard(("",), np.array([0, len(frames)]), np.array([0, 1]), ("",), means, frames)

    def update_history(self, is_rejected: bool) -> None:
        """Add the utterance of the last compute_final_frames call to the running mean.

        Args:
            is_rejected: The result was rejected. The utterance may be noise and the mean may be wrong, so the history's
                weight is halved instead.
        """
        self._history = self._history / 2 if is_rejected else self.frontend.decay_statistics(self._sums)


class CepstralOnlineFrontEnd(OnlineFrontEnd):
    """Computes mel cepstra frame by frame, with the mean known so far."""

    is_incremental = True
    frontend: Mfcc

    @override
    def start_utterance(self) -> None:
        self._output_count, self._restart_count = 0, 2 * LANE_COUNT

    @override
    def compute_partial(self, buffer: UtteranceBuffer, projection: Floats) -> FeatureUpdate | None:
        frontend, energies = self.frontend, buffer.energies
        if is_restart := len(energies) >= self._restart_count:  # twice the evidence for the mean, at twice the cost
            self._background = estimate_background(energies, frontend)
            sums = frontend.compute_mean_statistics(
                fill_dropouts(compute_cepstra(energies, self._background, frontend), frontend)
            )
            self._mean = frontend.compute_means((sums + self._history)[None], np.zeros(1, int))
            self._output_count, self._restart_count = 0, 2 * len(energies)
        elif not self._output_count:
            return None
        start = max(0, self._output_count - CONTEXT_FRAMES)
        frames = compute_cepstra(energies[start:], self._background, frontend) - self._mean
        features = project_features(frames, np.array([0, len(frames)]), projection)[
            self._output_count - start : -CONTEXT_FRAMES
        ]
        self._output_count = len(energies) - CONTEXT_FRAMES
        return FeatureUpdate(features, is_restart)


def build_online_frontend(frontend: FrontEnd) -> OnlineFrontEnd:
    """Build the fastest online front end for a model's front end.

    Args:
        frontend: The model's front end.

    Returns:
        An incremental one for mel cepstra, and otherwise one that repeats the analysis.
    """
    return (CepstralOnlineFrontEnd if isinstance(frontend, Mfcc) else OnlineFrontEnd)(frontend)


class OnlineSearch:
    """Searches a stream's utterances, and adapts to its speaker between them."""

    def __init__(self, decoder: Decoder) -> None:
        """Start without a speaker transform.

        Args:
            decoder: Gives the models, the graph and the settings.
        """
        self._decoder = decoder
        models = (decoder.speaker_independent_model, decoder.model)[: 1 + decoder.is_adaptive]
        self._passes = [(model, decoder.build_search(model, is_brief=True)) for model in models]
        for _, search in self._passes:
            search.pruning = search.pruning._replace(trace_states=True)
        self._languages = decoder.build_language_memory(*(search for _, search in self._passes))
        self.reset()

    def reset(self) -> None:
        """Clear the speaker's transform and language memory."""
        self._languages.reset()
        self._accepted: list[tuple[Floats, Ints]] = []
        self._transform: Floats | None = None
        (self._model, self._search), self._needs_adaptation = self._passes[0], False
        self._frame_count = 0

    @property
    def projection(self) -> Floats:
        """The projection that the features for `decode_partial` need."""
        return self._model.projection

    def decode_partial(self, update: FeatureUpdate) -> tuple[Result, int]:
        """Advance the search of the current utterance.

        Args:
            update: From OnlineFrontEnd.compute_partial.

        Returns:
            The best result so far, timed from the utterance's start, and the number of silent frames after it.
        """
        search, features = self._search, update.features
        if update.is_restart:
            search.start()
            self._frame_count, features = 0, self._decoder.mask_non_speech(features, [slice(0, len(features))])
        search.advance(apply_transforms(features, [slice(None)], self._transform))
        self._frame_count += len(features)
        path, get_seconds = search.trace_path(search.get_partial_result()), self._model.frontend.to_boundary_seconds
        speech_indices = np.flatnonzero(path["unit_state"] >= len(NON_SPEECH) * POSITION_COUNT * MAX_STATES_PER_PHONE)
        silence_index = speech_indices[-1] + 1 if len(speech_indices) else 0
        end = int(path["frame"][silence_index]) if silence_index < len(path) else self._frame_count
        labels = path["label"][path["label"] >= 0].tolist()
        result = self._decoder.result_builder.build_result(labels, get_seconds(0), get_seconds(end), final=False)
        return result, self._frame_count - end

    def decode_final_utterance(self, shard: Shard, history_seconds: float) -> Result:
        """Decode a whole utterance, and retain it for adaptation if it is accepted.

        Args:
            shard: From OnlineFrontEnd.compute_final_frames.
            history_seconds: The duration of the earlier speech in the mean of shard.

        Returns:
            The final result, timed from the utterance's start.
        """
        decoder, model, search = self._decoder, self._decoder.model, self._search
        if model.adapter and history_seconds < MIN_HISTORY_SECONDS and self._transform is None:
            shard = model.adapter.refine_means(model, shard)
        unadapted = decoder.mask_non_speech(shard.compute_features(model.projection), shard.list_utterance_slices())
        features, partial_pruning = apply_transforms(unadapted, [slice(None)], self._transform), search.pruning
        search.pruning = partial_pruning._replace(trace_states=False, lattice_beam=LATTICE_BEAM * decoder.needs_nbest)
        hypotheses = decoder.decode_utterance(search, features)
        search.pruning = partial_pruning
        (result,), states = decoder.build_results(shard, DecodingPass(self._model, features, [hypotheses]))
        if result.timed and result.confidence:
            self._languages.add_utterance(hypotheses.labels[0])
            if decoder.is_adaptive and states is not None:
                self._accepted.append((unadapted, states))
                self._needs_adaptation = True
        return result

    def adapt_to_speaker(self) -> None:
        """Fit the transform to newly accepted speech. It is a separate call so that a final result need not wait."""
        if not self._needs_adaptation:
            return
        model, self._needs_adaptation = self._decoder.model, False
        max_count, min_count = map(model.frontend.to_frame_count, (MAX_ADAPTATION_SECONDS, MIN_ADAPTATION_SECONDS))
        frames, states = (np.concatenate(column)[-max_count:] for column in zip(*self._accepted, strict=True))
        self._accepted = [(frames, states)]
        if model.adapter and np.count_nonzero(model.speech_state_mask[states]) >= min_count:
            self._transform = model.adapter.estimate_transforms(
                model, frames, [slice(0, len(frames))], states, self._transform
            )
            self._model, self._search = self._passes[-1]
