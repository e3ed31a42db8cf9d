"""Speaker perturbation: a random vocal tract warp and channel response for each training utterance.

Both are affine maps of the cepstra, so no audio is processed and the alignments stay valid.
"""

from dataclasses import dataclass, replace

import numpy as np

from xenophone.arrays import Floats
from xenophone.corpora.seeding import create_named_rng
from xenophone.corpora.shards import Shard
from xenophone.features.cepstral.cepstra import build_dct_matrix, compute_decibel_scales
from xenophone.features.cepstral.projection import apply_transforms
from xenophone.features.cepstral.settings import MfccSettings
from xenophone.features.frontend import FrontEnd
from xenophone.files.errors import InputError
from xenophone.training.corpus import TrainingShard

# Standard deviations at a perturbation scale of 1.
WARP_DEVIATIONS = np.array([0.05, 0.035, 0.025])  # fractions of the mel axis, for 1, 2 and 3 half periods
RIPPLE_DEVIATION_DB = 2.5  # of the level; the spectrum's k-th cosine gets 1 / (k + 1) of it
MAX_PERTURBATION_SCALE = 5


@dataclass(frozen=True)
class _PerturbedShard(Shard):
    perturbations: Floats  # (utterance_count, cepstra, cepstra + 1) affine transforms

    def load_normalised_frames(self) -> Floats:
        return apply_transforms(super().load_normalised_frames(), self.list_utterance_slices(), self.perturbations)


def build_perturbation_transforms(frontend: MfccSettings, warps: Floats, ripples_db: Floats) -> Floats:
    """Build the affine cepstral transforms that warp and filter the mel spectrum.

    Args:
        frontend: MFCC settings.
        warps: Amplitude of each sinusoidal warp as a fraction of the mel axis, shape (transform_count, warp_count).
        ripples_db: Amplitude of each cosine added to the spectrum, in dB, shape (transform_count, cepstra).

    Returns:
        Transforms, shape (transform_count, cepstra, cepstra + 1).
    """
    cosines, bins = build_dct_matrix(frontend), np.arange(frontend.mel_bins)
    axis_length = frontend.mel_bins + 1  # the end points are fixed
    waves = np.sin(np.pi / axis_length * np.outer(np.arange(1, warps.shape[1] + 1), bins + 1))
    source_bins = np.clip(bins + axis_length * warps @ waves, 0, bins[-1])
    interpolation = np.maximum(0, 1 - np.abs(source_bins[:, :, None] - bins))
    offsets = ripples_db / compute_decibel_scales(frontend)
    return np.dstack([cosines.T @ interpolation @ np.linalg.pinv(cosines).T, offsets]).astype(np.float32)


def perturb_speakers(training_shard: TrainingShard, frontend: FrontEnd, scale: float) -> TrainingShard:
    """Apply a random perturbation, seeded by its id, to each utterance of a shard.

    Args:
        training_shard: Shard to perturb.
        frontend: Front end that computes the features.
        scale: Factor on the standard deviations; the setting voice_variety.

    Returns:
        The perturbed shard. It is unchanged if scale is 0, frontend is not MFCC, or it is held out for scoring.

    Raises:
        InputError: If scale exceeds MAX_PERTURBATION_SCALE.
    """
    if scale > MAX_PERTURBATION_SCALE:
        raise InputError(
            f"A voice variety of {scale:g} would distort the speech too much. "
            f"Give at most {MAX_PERTURBATION_SCALE}, such as 1."
        )
    if not scale or training_shard.is_held_out or not isinstance(frontend, MfccSettings):
        return training_shard
    deviations = scale * np.append(WARP_DEVIATIONS, RIPPLE_DEVIATION_DB / np.arange(1, frontend.cepstra + 1))
    draws = np.array(
        [create_named_rng("voice", utterance_id).normal(0, deviations) for utterance_id in training_shard.shard.ids]
    )
    perturbations = build_perturbation_transforms(
        frontend, draws[:, : len(WARP_DEVIATIONS)], draws[:, len(WARP_DEVIATIONS) :]
    )
    return replace(training_shard, shard=_PerturbedShard(**vars(training_shard.shard), perturbations=perturbations))
