"""Flat start: an initial alignment with silence at the low-energy ends and equal state durations between."""

from dataclasses import replace

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures
from xenophone.acoustic.gmm.speakers import Fmllr
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.tree import MAX_STATES_PER_PHONE, Tree
from xenophone.arrays import concatenate_ranges
from xenophone.features.cepstral.normalise import select_high_energy_frames
from xenophone.features.cepstral.projection import build_delta_projection
from xenophone.features.frontend import FrontEnd
from xenophone.search.alignment import UNALIGNED, Alignment
from xenophone.search.phone_graph import PAUSE_UNIT
from xenophone.search.vocabulary import Vocabulary
from xenophone.training.corpus import TrainingShard


def create_initial_model(frontend: FrontEnd, phones: tuple[str, ...]) -> AcousticModel:
    """Create a single-state model that only defines the phone indices and the delta features.

    Args:
        frontend: Front end that computes the features.
        phones: Phone set, starting with the non-speech phones.

    Returns:
        The untrained model.
    """
    projection = build_delta_projection(frontend.width)
    mixtures = Mixtures.from_single_gaussians(np.zeros((1, len(projection))), np.ones((1, len(projection))))
    tree = Tree.create_flat(np.zeros((len(phones), MAX_STATES_PER_PHONE), np.int32))
    return AcousticModel(frontend, phones, tree, mixtures, np.array([0.5]), np.zeros(1), projection, Fmllr())


def compute_equal_alignment(frontend: FrontEnd, vocabulary: Vocabulary, training_shard: TrainingShard) -> TrainingShard:
    """Align a shard without an acoustic model, dividing each utterance's speech equally among its states.

    Args:
        frontend: Front end that computes the features.
        vocabulary: Pronunciation variants of the words, as the model's units.
        training_shard: Shard to align.

    Returns:
        The shard with its alignment. An utterance with no phones or too few frames is unaligned.
    """
    levels = frontend.compute_levels(training_shard.shard.load_normalised_frames())
    words = training_shard.transcripts.words
    # Variants are used in rotation, so that a phone that occurs only in a later variant still gets data.
    variants = vocabulary.variant_offsets[words] + np.arange(len(words)) % np.diff(vocabulary.variant_offsets)[words]
    selected_variants = replace(training_shard.transcripts, words=variants)
    phone_offsets, units, durations = [0], [], []
    for index, span in enumerate(training_shard.shard.list_utterance_slices()):
        speech_units = vocabulary.units[
            concatenate_ranges(
                vocabulary.unit_offsets[selected_variants[index]], vocabulary.lengths[selected_variants[index]]
            )
        ]
        frame_count, min_frames = span.stop - span.start, MAX_STATES_PER_PHONE * len(speech_units)
        high_energy_frames = np.flatnonzero(select_high_energy_frames(levels[span]))
        begin = max(MAX_STATES_PER_PHONE, high_energy_frames[0])
        end = min(frame_count - MAX_STATES_PER_PHONE, high_energy_frames[-1] + 1)
        if end - begin < min_frames:
            begin, end = MAX_STATES_PER_PHONE, frame_count - MAX_STATES_PER_PHONE
        if not min_frames or end - begin < min_frames:
            units.append(np.array([UNALIGNED]))
            durations.append(np.array([0, 0, frame_count]))
        else:
            units.append(np.concatenate([[PAUSE_UNIT], speech_units, [PAUSE_UNIT]]))
            boundaries = np.interp(
                np.arange(min_frames + 2 * MAX_STATES_PER_PHONE + 1),
                [0, MAX_STATES_PER_PHONE, MAX_STATES_PER_PHONE + min_frames, min_frames + 2 * MAX_STATES_PER_PHONE],
                [0, begin, end, frame_count],
            )
            durations.append(np.diff(boundaries.round()))
        phone_offsets.append(phone_offsets[-1] + len(units[-1]))
    alignment = Alignment(
        np.array(phone_offsets),
        np.concatenate(units),
        np.concatenate(durations).reshape(-1, MAX_STATES_PER_PHONE),
        np.full(phone_offsets[-1], -1),
    )
    return replace(training_shard, alignment=alignment)
