"""The probability that a recognised word is correct, for models with phone posteriors: a logistic regression."""

from collections.abc import Sequence

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.recognition.frame_evidence import FrameEvidence

# benchmarks/rejection.py --fit prints these. They were fitted on Common Voice br, dv and lv.
WEIGHTS = {
    "bias": 1.86,
    "substitution": -0.85,
    "insertion": -0.45,
    "phone_count": 0.26,
    "has_agreement": -2.58,
    "agreement": 0.45,
    "is_from_subwords": -0.81,
    "subword_phone_count": -1.12,
    "utterance_substitution": -2.81,
    "utterance_insertion": -1.74,
    "utterance_agreement": 0.15,
    "utterance_is_from_subwords": -4.2,
    "utterance_phone_count": 0.98,
}


def compute_word_features(
    evidence: FrameEvidence,
    utterance: slice,
    word_frames: Ints,
    phone_counts: Ints,
    agreements: Floats | None,
    is_from_subwords: Sequence[bool],
) -> dict[str, Floats]:
    """Compute the regression features of one utterance's words.

    Args:
        evidence: For the frames of the shard.
        utterance: The utterance's frames in the shard.
        word_frames: Each word's first frame and the frame after its last, in the shard, shape (word_count, 2).
        phone_counts: Shape (word_count,).
        agreements: The posterior of the competing hypotheses that contain each word, or None if none were listed.
        is_from_subwords: Whether each word was decoded as subword units.

    Returns:
        An array of shape (word_count,) for each key of WEIGHTS.
    """
    starts, stops = word_frames.T - utterance.start
    ones, has_agreement = np.ones(len(starts)), agreements is not None
    agreements = ones / 2 if agreements is None else np.clip(agreements, 0.01, 0.99)
    features = {
        "bias": ones,
        "phone_count": np.log(phone_counts),
        "has_agreement": ones * has_agreement,
        "agreement": np.log(agreements / (1 - agreements)),
        "is_from_subwords": np.array(is_from_subwords, float),
        "subword_phone_count": np.log(phone_counts) * is_from_subwords,
    }
    # Errors cluster, so the utterance's means are evidence about each of its words.
    for name in "agreement", "is_from_subwords", "phone_count":
        features[f"utterance_{name}"] = ones * features[name].mean()
    for name, frame_losses in ("substitution", evidence.substitution), ("insertion", evidence.insertion):
        sums = np.append(0, frame_losses[utterance].cumsum())
        losses = sums[stops] - sums[starts]
        features[name] = np.log1p(losses / phone_counts)
        features[f"utterance_{name}"] = ones * np.log1p(losses.sum() / phone_counts.sum())
    return features


def compute_word_confidences(features: dict[str, Floats]) -> Floats:
    """Apply the logistic regression.

    Args:
        features: From compute_word_features.

    Returns:
        The probability that each word is correct, shape (word_count,).
    """
    log_odds = sum(weight * features[name] for name, weight in WEIGHTS.items())
    return 0.5 + 0.5 * np.tanh(log_odds / 2)
