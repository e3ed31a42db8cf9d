"""Settings for encoding and for training the head."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class EncodingSettings:
    """The encoder, and the copies of the data to encode."""

    encoder: str = option(
        "openai/whisper-small", "a Whisper or w2v-BERT model on the hub, as NAME or NAME@REVISION, or its directory"
    )
    layers: tuple[int, ...] = option((6, 8), "the layers to keep, from 1", minimum=1)
    copies: tuple[int, ...] = option((0,), "0 is the original audio; each other number is an augmented copy", minimum=0)
    device: str = option("auto", "where the encoder runs; auto uses a GPU if one starts", ("auto", "cpu", "gpu"))


@dataclass(frozen=True)
class HeadSettings:
    """The head's architecture and training hyperparameters."""

    width: int = option(256, "values in a hidden vector", minimum=1)
    inner: int = option(512, "values inside a block", minimum=1)
    blocks: int = option(4, "residual convolutions", minimum=1)
    updates: int = option(6000, "batches to train on", minimum=1)
    batch_frames: int = option(3072, "encoder frames in a batch", minimum=100)
    learning_rate: float = option(0.002, "peak learning rate, which then decays to 0", minimum=0)
    dropout: float = option(0.25, "fraction of each layer's inputs that are dropped", minimum=0)
    masking: float = option(0.25, "fraction of the frames that are masked", minimum=0)
    seed: int = option(0, "random seed for the initial weights and the order of the clips", minimum=0)
