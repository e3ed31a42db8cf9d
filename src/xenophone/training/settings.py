"""User settings for training and adaptation."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class TrainingSettings:
    """Settings for training Gaussian mixture systems."""

    iterations: int = option(14, "re-estimation passes", minimum=1)
    gaussians: int = option(0, "total Gaussian count; 0 derives it from the amount of data", minimum=0)
    state_gaussians: int = option(0, "maximum Gaussians per state; 0 sets no limit", minimum=0)
    growth: str = option("split", "how mixtures grow", choices=("split", "kmeans"))
    occupancy_power: float = option(
        0.4, "exponent of a state's frame count in allocating Gaussians; 0 is equal", minimum=0
    )
    forward_backward: int = option(0, "how many of the last passes sum over all alignments", minimum=0)
    variance_floor: float = option(0.01, "minimum variance, as a fraction of the global variance", minimum=1e-6)
    tie: str = option(
        "ipa",
        "which phones share a tree: none, those that differ only in language tag, or those of a broad class",
        choices=("none", "ipa", "class"),
    )
    leaves: int = option(0, "tied state count; 0 derives it from the amount of data", minimum=0)
    cross_word: bool = option(True, "use phone contexts across word boundaries")
    dimensions: int = option(40, "output dimension of LDA", minimum=1)
    learn_pronunciations: bool = option(True, "learn pronunciation and silence probabilities")
    tune: bool = option(True, "choose the search weights on held-out training speakers")
    lm_order: int = option(3, "order of the n-gram estimated when no other is given", minimum=1)
    voice_variety: float = option(0.0, "scale of speaker perturbation; try 1 with few speakers", minimum=0)


MONOPHONE_SETTINGS = TrainingSettings(iterations=16)
TREE_OPTIONS = ("leaves", "cross_word")
LDA_OPTIONS = ("dimensions",)


@dataclass(frozen=True)
class AdaptationSettings:
    """Settings for adapting Gaussian mixtures."""

    method: str = option("mllr+map", "how the Gaussians are adapted", choices=("map", "mllr", "mllr+map"))
    transcripts: bool = option(True, "use the data's transcripts if it has any; otherwise confident hypotheses")
    iterations: int = option(3, "passes over the data", minimum=1)
    prior_frames: float = option(10.0, "MAP: weight of a Gaussian's prior value, in frames", minimum=1e-3)
    confidence: float = option(0.7, "without transcripts, the minimum confidence of a word to adapt on", minimum=0)
    new_leaves: int = option(0, "maximum tied states to add; 0 adds those that pass the BIC", minimum=0)
    specialise: bool = False  # also grow the tree, which needs transcripts


@dataclass(frozen=True)
class CodebookSettings:
    """Settings for training semi-continuous models."""

    codebook: int = option(256, "full-covariance Gaussians that all states share", minimum=1)
    fewest_examples: int = option(50, "occurrences that a context needs to become a polyphone", minimum=1)
    iterations: int = option(7, "re-estimation passes; the last two use all the data", minimum=2)
    lm_weight: float = option(8.0, "weight of the language model, stored with the model", minimum=1e-3)
