"""Model adaptation, dispatched to the method that suits each type of scorer."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.feature_extraction import MIN_FRAME_COUNT, UtteranceFeatures
from xenophone.corpora.shards import Speech, build_speech, extract_speech_features, load_speech
from xenophone.features.frontend import FrontEnd
from xenophone.files.errors import InputError
from xenophone.language.wordgraph import WordGraph
from xenophone.training.gmm.adaptation import adapt_gaussians
from xenophone.training.gmm.trees.specialisation import specialise_model
from xenophone.training.neural.fitting import ProjectedClips, encode_clips, fit_head, is_neural
from xenophone.training.settings import AdaptationSettings


def can_adapt(model: Model, has_transcripts: bool) -> bool:
    """Check whether a model's type of scorer can be adapted.

    Args:
        model: Model to adapt.
        has_transcripts: Whether the adaptation data has transcripts.

    Returns:
        True for Gaussian mixtures, and for a neural model with transcripts.
    """
    return isinstance(model.acoustic.scorer, Mixtures) or (is_neural(model) and has_transcripts)


def adapt_model(
    model: Model,
    speech: Speech,
    settings: AdaptationSettings,
    word_graph: WordGraph | None = None,
    classes: Path | None = None,
) -> Model:
    """Adapt a model to all readable utterances of speech.

    Args:
        model: Model to adapt.
        speech: Adaptation data, analysed by the model's front end.
        settings: Adaptation settings.
        word_graph: Word graph for decoding untranscribed speech, or None for the model's.
        classes: Table of phone classes for the tree's questions, or None for the default classes.

    Returns:
        The adapted model.

    Raises:
        InputError: If the model cannot be adapted to this data.
    """
    data = AdaptationData(speech)
    return data.adapt_model(model, data.utterances, settings, word_graph, classes)


@dataclass(frozen=True)
class AdaptationData:
    """Speech that is read once, then used repeatedly to adapt on some utterances and evaluate on others."""

    all_speech: Speech  # features of all utterances
    # Encoder outputs of a neural model, from which features are recomputed after its head changes.
    clips: ProjectedClips | None = None

    @classmethod
    def from_utterances(cls, model: Model, utterances: Sequence[Utterance]) -> Self:
        """Read and analyse utterances.

        Args:
            model: Model whose front end analyses the audio.
            utterances: Utterances to read.

        Returns:
            The adaptation data.

        Raises:
            InputError: If no recording is usable.
        """
        frontend = model.acoustic.frontend
        if not is_neural(model):
            return cls(extract_speech_features(utterances, frontend))
        clips = encode_clips(frontend, utterances)
        if not (usable := [u for u in utterances if u.id in clips and len(clips[u.id][0]) >= MIN_FRAME_COUNT]):
            raise InputError("No recording could be used. Check that they are audio files.")
        return cls(_build_speech(clips, frontend, usable), clips)

    @classmethod
    def from_data_directory(cls, model: Model, data_directory: Path) -> Self:
        """Read the utterances of a data directory.

        Args:
            model: Model whose front end analyses the audio.
            data_directory: Data directory, with or without transcripts.

        Returns:
            The adaptation data.

        Raises:
            InputError: If no recording is usable.
        """
        return (
            cls.from_utterances(model, read_data_dir(data_directory))
            if is_neural(model)
            else cls(load_speech(data_directory, model.acoustic.frontend))
        )

    @cached_property
    def duration_seconds(self) -> dict[str, float]:
        """The duration of each utterance by id; 0 if it is unreadable."""
        speech, shift_seconds = self.all_speech, self.all_speech.frontend.shift / self.all_speech.frontend.rate
        return {
            u.id: shift_seconds * frame_count
            for u, frame_count in zip(speech.utterances, speech.frame_counts.tolist(), strict=True)
        }

    @property
    def utterances(self) -> list[Utterance]:
        """The readable utterances."""
        return [utterance for utterance in self.all_speech.utterances if self.duration_seconds[utterance.id]]

    def select_speech(self, model: Model, utterances: Sequence[Utterance]) -> Speech:
        """Select utterances, recomputing their features if a neural model's front end has changed.

        Args:
            model: Model that will use the features.
            utterances: Utterances to select.

        Returns:
            Speech in which only those utterances have frames.
        """
        if is_neural(model) and (frontend := model.acoustic.frontend) is not self.all_speech.frontend:
            return (
                _build_speech(self.clips, frontend, utterances)
                if self.clips
                else extract_speech_features(utterances, frontend)
            )
        ids = {utterance.id for utterance in utterances}
        return replace(
            self.all_speech,
            frame_counts=self.all_speech.frame_counts * np.array([u.id in ids for u in self.all_speech.utterances]),
        )

    def adapt_model(
        self,
        model: Model,
        utterances: Sequence[Utterance],
        settings: AdaptationSettings,
        word_graph: WordGraph | None = None,
        phone_classes_path: Path | None = None,
    ) -> Model:
        """Adapt a model to some of the utterances.

        Args:
            model: Model to adapt.
            utterances: Utterances to adapt to.
            settings: Adaptation settings for Gaussian mixtures. A neural model uses only `transcripts`.
            word_graph: Word graph for decoding untranscribed speech, or None for the model's.
            phone_classes_path: Table of phone classes for the tree's questions, or None for the default classes.

        Returns:
            The adapted model.

        Raises:
            InputError: If the model cannot be adapted to this data.
        """
        has_transcripts = settings.transcripts and any(utterance.words is not None for utterance in utterances)
        if not can_adapt(model, has_transcripts):
            raise InputError(
                f"A {model.acoustic.scorer.type_name} model cannot learn from this speech. "
                "Gaussian mixtures learn from any speech, and a neural model from transcribed speech."
            )
        if is_neural(model):
            return fit_head(model, utterances, clips=self.clips)
        if settings.specialise:
            return specialise_model(model, self.select_speech(model, utterances), settings, phone_classes_path)
        return adapt_gaussians(
            model, self.select_speech(model, utterances), replace(settings, transcripts=has_transcripts), word_graph
        )


def _build_speech(clips: ProjectedClips, frontend: FrontEnd, utterances: Sequence[Utterance]) -> Speech:
    frames = (clips.compute_frames(frontend, utterance.id) for utterance in utterances)
    return build_speech(
        utterances,
        [
            UtteranceFeatures(utterance_frames, frontend.compute_mean_statistics(utterance_frames))
            for utterance_frames in frames
        ],
        frontend,
    )
