"""Speaker adaptation of mixture models: fMLLR, and cepstral mean estimation for speakers with only a few words."""

from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import override

import numpy as np

from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.gmm.statistics import Posteriors, compute_gaussian_posteriors
from xenophone.acoustic.gmm.transforms import PRIOR_FRAMES, estimate_fmllr
from xenophone.acoustic.model import AcousticModel, Adapter
from xenophone.arrays import Floats, Ints
from xenophone.components import stored_as
from xenophone.corpora.shards import Shard
from xenophone.features.cepstral.bandwidth import build_bandwidth_extension
from xenophone.features.cepstral.cepstra import build_dct_matrix, compute_decibel_scales
from xenophone.features.cepstral.mfcc import Mfcc
from xenophone.features.cepstral.projection import CONTEXT_FRAMES, apply_transforms
from xenophone.features.frontend import FrontEnd

MAX_SHORT_SPEECH_SECONDS = 5.0  # the mean of less speech depends mostly on its words
LEVEL_DEVIATION_DB = 6.5  # between speakers; the k-th cepstrum deviates by 1 / (k + 1) of it
FRAME_WEIGHT = 0.1  # of one frame against the prior of the mean, where the typical mean is known
POSTERIOR_SCALE = 0.4  # factor on the log-likelihoods from which mean estimation computes state posteriors
MEAN_ITERATION_COUNT = 6
VARIANCE_EQUALISATION_FRACTION = 0.5  # in the speaker-independent model
ADJACENT_FRAME_CORRELATION = 0.9
FRAMES_PER_STRIDE_STEP = 3000  # the subsampling stride of a speaker group grows by 1 for this many frames
MAX_STRIDE = 4  # frames


@dataclass(frozen=True)
class Fmllr(Adapter, type_name="fmllr"):
    """Adapts the features of a mixture model by feature-space MLLR.

    Attributes:
        iteration_count: Estimation iterations in each decoding pass.
        typical_mean: Cepstral mean of the training speakers, shape (cepstrum_count,), if it was recorded.
    """

    iteration_count: int = field(default=2, metadata=stored_as("rounds"))
    typical_mean: Floats | None = field(default=None, metadata=stored_as("typical"))

    @override
    def build_speaker_independent_model(self, model: AcousticModel) -> AcousticModel:
        first_pass = model.first_pass
        if not _uses_speaker_means(model):
            return first_pass
        return replace(
            first_pass,
            scorer=get_mixtures(first_pass).equalise_variances(model.speech_state_mask, VARIANCE_EQUALISATION_FRACTION),
        )

    @override
    def build_narrowband_model(self, model: AcousticModel) -> AcousticModel:
        """Transform the Gaussians without any speech, since bandwidth extension is linear in the remaining bands."""
        if not isinstance(frontend := model.frontend, Mfcc):
            return model
        cosines, lags = build_dct_matrix(frontend), np.arange(2 * CONTEXT_FRAMES + 1)
        extension = (np.linalg.pinv(cosines) @ build_bandwidth_extension(frontend) @ cosines).T
        covariance = np.kron(
            ADJACENT_FRAME_CORRELATION ** np.abs(lags - lags[:, None]),
            np.diag(_compute_cepstral_deviations(frontend) ** 2),
        )
        wideband, narrowband = model.projection, model.projection @ np.kron(np.eye(len(lags)), extension)
        transform = narrowband @ covariance @ wideband.T @ np.linalg.pinv(wideband @ covariance @ wideband.T)
        residual_variances = np.einsum(
            "ij,jk,ik->i", residual := narrowband - transform @ wideband, covariance, residual
        )

        def transform_mixtures(mixtures: Mixtures) -> Mixtures:
            return replace(
                mixtures,
                means=mixtures.means @ transform.T,
                variances=mixtures.variances @ (transform**2).T + residual_variances,
            )

        return replace(
            model,
            scorer=transform_mixtures(get_mixtures(model)),
            unadapted=model.unadapted and transform_mixtures(get_mixtures(model.first_pass)),
            adapter=self if self.typical_mean is None else replace(self, typical_mean=extension @ self.typical_mean),
        )

    @override
    def refine_means(self, model: AcousticModel, shard: Shard) -> Shard:
        if not (shard.has_short_speaker_groups and _uses_speaker_means(model)):
            return shard
        states, frames = get_mixtures(model.first_pass).collapsed, shard.compute_features(model.projection)
        means = shard.means.copy()
        for span, (first, stop) in zip(
            shard.list_speaker_group_slices(), pairwise(shard.speaker_group_offsets), strict=True
        ):
            if span.stop - span.start <= model.frontend.to_frame_count(MAX_SHORT_SPEECH_SECONDS):
                typical_offset = (
                    None if self.typical_mean is None else np.append(0, (self.typical_mean - means[first])[1:])
                )
                means[first:stop] += estimate_mean_offset(model, states, frames[span], typical_offset)
        return replace(shard, means=means)

    @override
    def estimate_transforms(
        self,
        model: AcousticModel,
        frames: Floats,
        speaker_group_spans: list[slice],
        states: Ints,
        initial_transforms: Floats | None = None,
        prior_scale: float = 1.0,
    ) -> Floats:
        posteriors, target_mixtures = (
            _subsample_frames(model.subsample_pauses(states, speaker_group_spans), speaker_group_spans),
            get_mixtures(model),
        )
        for _ in range(self.iteration_count):
            mixtures = get_mixtures(model.first_pass) if initial_transforms is None else target_mixtures
            gaussian_posteriors, _ = compute_gaussian_posteriors(
                mixtures, apply_transforms(frames, speaker_group_spans, initial_transforms), posteriors
            )
            initial_transforms = estimate_fmllr(
                target_mixtures,
                model.occupancy,
                frames,
                gaussian_posteriors,
                speaker_group_spans,
                initial_transforms,
                prior_scale * PRIOR_FRAMES,
            )
        assert initial_transforms is not None
        return initial_transforms


def _subsample_frames(states: Ints, speaker_group_spans: list[slice]) -> Posteriors:
    """Return state posteriors in which one frame of a long speaker group represents several correlated neighbours."""
    weights = np.zeros(len(states), np.float32)
    for span in speaker_group_spans:
        aligned_indices = np.flatnonzero(states[span] >= 0)
        stride = min(1 + len(aligned_indices) // FRAMES_PER_STRIDE_STEP, MAX_STRIDE)
        weights[span][aligned_indices[::stride]] = stride
    return Posteriors.from_path(states, weights)


def _uses_speaker_means(model: AcousticModel) -> bool:
    """Return whether the model was trained with per-speaker means. Any other expects unrefined means."""
    return isinstance(model.frontend, Mfcc) and model.frontend.normalise == "speaker"


def _compute_cepstral_deviations(frontend: FrontEnd) -> Floats:
    """Return the standard deviation of each cepstrum, shape (width,)."""
    return LEVEL_DEVIATION_DB / np.arange(1, frontend.width + 1) / compute_decibel_scales(frontend)


def estimate_mean_offset(
    model: AcousticModel, states: Mixtures, frames: Floats, typical_offset: Floats | None
) -> Floats:
    """Estimate by EM the cepstral offset under which frames best match the states, in any order.

    Frames that match non-speech states do not contribute.

    Args:
        model: Gives the front end, the projection and the state occupancies.
        states: One Gaussian for each tied state.
        frames: Projected features, shape (frame_count, feature_dim).
        typical_offset: Offset for a typical speaker, which is the prior's mean. If None, a weak prior is centred on 0.

    Returns:
        The offset to subtract from the cepstra, shape (width,).
    """
    width = model.frontend.width
    offset_projection = model.projection.reshape(len(model.projection), -1, width).sum(axis=1)
    weights, precisions, scaled_means = (
        np.sqrt(model.occupancy + 1),
        states.precisions,
        states.means * states.precisions,
    )
    constants = np.log(weights) + 0.5 * (np.log(precisions) - states.means * scaled_means).sum(axis=1)
    prior_precisions = _compute_cepstral_deviations(model.frontend) ** -2
    prior_precisions, typical_offset = (
        (prior_precisions, np.zeros(width))
        if typical_offset is None
        else (prior_precisions / FRAME_WEIGHT, typical_offset)
    )
    offset = typical_offset / 2
    for _ in range(MEAN_ITERATION_COUNT):
        shifted_frames = frames - offset_projection @ offset.astype(np.float32)
        scores = POSTERIOR_SCALE * (
            shifted_frames @ scaled_means.T - 0.5 * shifted_frames**2 @ precisions.T + constants
        )
        posteriors = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -30))
        posteriors *= model.speech_state_mask / posteriors.sum(axis=1, keepdims=True)
        frame_precisions = posteriors @ precisions
        hessian = (offset_projection.T * frame_precisions.sum(axis=0)) @ offset_projection + np.diag(prior_precisions)
        offset = np.linalg.solve(
            hessian,
            offset_projection.T @ (frame_precisions * frames - posteriors @ scaled_means).sum(axis=0)
            + prior_precisions * typical_offset,
        )
    return offset
