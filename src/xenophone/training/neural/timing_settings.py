"""Settings for training the timing model."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class TimingSettings:
    """The timing model's architecture and training hyperparameters."""

    width: int = option(128, "values in a hidden vector", minimum=1)
    blocks: int = option(5, "residual convolutions", minimum=1)
    updates: int = option(4000, "batches of 20 seconds to train on", minimum=1)
    seed: int = option(0, "random seed for the initial weights and the order of the clips", minimum=0)
