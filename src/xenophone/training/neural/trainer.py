"""CTC training of the head, with each clip's softmax over the phones of its language."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional

from xenophone.acoustic.neural.head import ResidualConvStack
from xenophone.acoustic.neural.phonological_features import BLANK, build_feature_matrix, describe_phone
from xenophone.arrays import Floats
from xenophone.corpora.seeding import create_named_rng
from xenophone.training.neural.encoded import EncodedClip
from xenophone.training.neural.examples import EncodedCorpus, estimate_log_priors
from xenophone.training.neural.network import DILATIONS, HeadNetwork, to_array
from xenophone.training.neural.settings import HeadSettings

_GAP_FRAMES = max(DILATIONS)  # between the clips of a batch
_MASK_FRAMES = 4  # length of each time mask
_IDENTITY_DROPOUT = 0.3  # probability of dropping a feature that names a phone or letter, to simulate unseen phones
_CROSS_LANGUAGE_PROBABILITY = 0.05  # of adding another language's phones, as when no language is given
_OUTLIER_LOSS_FACTOR = 4.0  # a transcript above this multiple of the batch's median loss per phone is ignored
_MIN_OUTLIER_LOSS = 2.0  # a loss per phone up to this is never an outlier
_FLAT_START_UPDATES = 300  # the flat-start loss decays to 0 over this many updates
_FLAT_START_DEVIATION = 0.12  # of a phone from its equally spaced position, as a fraction of the clip
# Checkpoint keys of the network's attributes, where they differ from the attribute names.
_STORED_KEYS = {"up_projections": "wide", "down_projections": "narrow", "feature_vectors": "trait_vectors"}


class HeadTrainer:
    """The network and optimiser of a head in training."""

    def __init__(self, corpora: Sequence[EncodedCorpus], settings: HeadSettings) -> None:
        """Initialise the network, and estimate the input statistics from a sample.

        Args:
            corpora: Training data, all from the same encoder.
            settings: Architecture and hyperparameters.
        """
        self.corpora, self.settings, self.update_count = corpora, settings, 0
        self.device, self.precision = _select_hardware()
        phones = [BLANK, *sorted({phone for corpus in corpora for phone in corpus.phones[1:]})]
        self.feature_names = tuple(sorted({feature for phone in phones for feature in describe_phone(phone)}))
        self.descriptions = self._to_tensor(build_feature_matrix(phones, self.feature_names))
        self.identity_mask = self._to_tensor(
            np.array([feature.startswith(("phone:", "letter:")) for feature in self.feature_names])
        )
        self.phone_rows = [
            self._to_tensor(np.array([phones.index(phone) for phone in corpus.phones])) for corpus in corpora
        ]
        self.priors = [self._to_tensor(estimate_log_priors(corpus.labels, len(corpus.phones))) for corpus in corpora]
        self.corpus_probabilities = np.array([corpus.sampling_weight for corpus in corpora]) / sum(
            corpus.sampling_weight for corpus in corpora
        )
        sample = np.concatenate(
            [clip.dequantise_frames() for c in corpora for clip in c.clips[:: 1 + len(c.clips) // 4]]
        )
        self.mean, self.deviation = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        torch.manual_seed(settings.seed)
        self.network = HeadNetwork(len(self.mean), len(self.feature_names), settings).to(self.device)
        self.optimiser = torch.optim.AdamW(self.network.parameters(), betas=(0.9, 0.98), weight_decay=0.1, fused=True)

    def _to_tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(values).to(self.device)

    def train_batch(self) -> float:
        """Train on the next batch, which depends only on the seed and update_count, and return the loss per phone."""
        rng = create_named_rng("head", self.settings.seed, self.update_count)
        torch.manual_seed(rng.integers(2**31))
        loss = self._compute_loss(self._draw_batch(rng), rng)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 2.0)
        self.update_count += 1
        progress = self.update_count / (self.settings.updates + 1)
        rate_scale = min(progress / 0.03, 1, (1 - progress) / 0.8)
        self.optimiser.param_groups[0]["lr"] = self.settings.learning_rate * rate_scale
        self.optimiser.step()
        self.optimiser.zero_grad()
        return loss.item()

    def _draw_batch(self, rng: Generator) -> list[tuple[int, int]]:
        """Return random (corpus index, clip index) pairs that nearly fill a batch."""
        batch: list[tuple[int, int]] = []
        free_frames = self.settings.batch_frames
        for corpus_index in rng.choice(len(self.corpora), free_frames // 100 + 4, p=self.corpus_probabilities):
            clips = self.corpora[corpus_index].clips
            clip_index = int(rng.integers(len(clips)))
            if (required_frames := len(clips[clip_index].quantised_frames) + _GAP_FRAMES) <= free_frames or not batch:
                batch.append((corpus_index, clip_index))
                free_frames -= required_frames
        return batch

    def _pack_clips(self, clips: list[EncodedClip], rng: Generator) -> tuple[Tensor, Tensor]:
        """Return the batch's standardised frames, with channel dropout per clip and time masks, and its frame mask."""
        # PyTorch prepares its kernels again for every new shape, so batches are padded to a fixed one.
        frame_count, dropout = self.settings.batch_frames, self.settings.dropout
        frame_count *= -(-(len(clips[0].quantised_frames) + _GAP_FRAMES) // frame_count)
        frames = torch.zeros(frame_count, len(self.mean), dtype=self.precision, device=self.device)
        frame_mask, start = torch.zeros_like(frames[:, :1]), 0
        for clip in clips:
            gains = (rng.random(len(self.mean)) >= dropout) / (self.deviation * (1 - dropout))
            clip_frames = frames[start : start + len(clip.quantised_frames)]
            clip_frames.copy_(torch.from_numpy(np.array(clip.quantised_frames)))
            clip_frames *= self._to_tensor(gains * clip.step).to(clip_frames)
            clip_frames += self._to_tensor(gains * (clip.centre - self.mean)).to(clip_frames)
            frame_mask[start : start + len(clip_frames)] = 1
            start += len(clip_frames) + _GAP_FRAMES
        mask_starts = rng.integers(
            frame_count - _MASK_FRAMES, size=int(frame_count * self.settings.masking / _MASK_FRAMES)
        )
        frames[self._to_tensor((mask_starts[:, None] + np.arange(_MASK_FRAMES)).ravel())] = 0
        return frames, frame_mask

    def _compute_loss(self, batch: list[tuple[int, int]], rng: Generator) -> Tensor:
        clips = [self.corpora[corpus_index].clips[index] for corpus_index, index in batch]
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == torch.bfloat16):
            hidden = self.network(*self._pack_clips(clips, rng))
        sizes = [size for clip in clips for size in (len(clip.quantised_frames), _GAP_FRAMES)]
        clip_vectors = hidden.float().split([*sizes, len(hidden) - sum(sizes)])[:-1:2]
        dropped_mask = (torch.rand_like(self.descriptions) < _IDENTITY_DROPOUT) & self.identity_mask
        vectors = (self.descriptions * ~dropped_mask) @ self.network.feature_vectors
        losses = torch.stack(
            [
                self._compute_clip_loss(clip_hidden, vectors, *indices, rng)
                for clip_hidden, indices in zip(clip_vectors, batch, strict=True)
            ]
        )
        label_counts = self._to_tensor(
            np.array([len(self.corpora[corpus_index].labels[index]) for corpus_index, index in batch])
        )
        phone_losses = losses.detach() / (label_counts + 1)
        keep_mask = (
            (phone_losses <= _OUTLIER_LOSS_FACTOR * phone_losses.median())
            | (phone_losses <= _MIN_OUTLIER_LOSS)
            | (label_counts == 0)
        )
        return (losses * keep_mask).sum() / (label_counts.sum() + 1)

    def _compute_clip_loss(
        self, hidden: Tensor, vectors: Tensor, corpus_index: int, clip_index: int, rng: Generator
    ) -> Tensor:
        """Return one clip's loss. Log priors are added to the scores, so that the head need not learn them."""
        labels = self._to_tensor(self.corpora[corpus_index].labels[clip_index])
        rows = self.phone_rows[corpus_index]
        priors = self.priors[corpus_index]
        if rng.random() < _CROSS_LANGUAGE_PROBABILITY:
            other_rows = self.phone_rows[rng.integers(len(self.phone_rows))]
            rows = torch.cat([rows, other_rows[~torch.isin(other_rows, rows)]])
            priors = functional.pad(priors, (0, len(rows) - len(priors)))
        phone_vectors = vectors[rows]
        scores = torch.addmm(phone_vectors[:, -1] + priors, hidden, phone_vectors[:, :-1].T).log_softmax(dim=1)
        lengths = torch.tensor(len(hidden)), torch.tensor(len(labels))
        loss = functional.ctc_loss(scores, labels, *lengths, reduction="sum", zero_infinity=True)
        flat_start_weight = 1 - self.update_count / _FLAT_START_UPDATES
        return (
            loss + flat_start_weight * _compute_flat_start_loss(scores, labels)
            if flat_start_weight > 0 and len(labels)
            else loss
        )

    def export_weights(self) -> tuple[ResidualConvStack, Floats]:
        """Return the convolution stack, and the phonological features' vectors, shape (feature_count, width + 1)."""
        return self.network.export_conv_stack(self.mean, self.deviation), to_array(self.network.feature_vectors)

    def get_state(self) -> dict[str, Any]:
        """Return the update count and the state of the network and the optimiser, for a checkpoint."""
        return {
            "done": self.update_count,
            "network": {_get_stored_key(name): values for name, values in self.network.state_dict().items()},
            "optimiser": self.optimiser.state_dict(),
        }

    def restore_state(self, state: dict[str, Any]) -> None:
        """Resume from a checkpoint.

        Args:
            state: Result of `get_state`.
        """
        self.update_count = state["done"]
        names = self.network.state_dict()
        self.network.load_state_dict({name: state["network"][_get_stored_key(name)] for name in names})
        self.optimiser.load_state_dict(state["optimiser"])


def _get_stored_key(parameter_name: str) -> str:
    attribute, dot, suffix = parameter_name.partition(".")
    return _STORED_KEYS.get(attribute, attribute) + dot + suffix


def _compute_flat_start_loss(scores: Tensor, labels: Tensor) -> Tensor:
    """Return a loss that favours, at each frame, the phones near the same relative position in the transcript.

    CTC alone can converge to emitting phones at the wrong times, and then never learns their acoustics.
    """
    frame_positions, phone_positions = (
        (torch.arange(len(sequence), device=scores.device) + 0.5) / len(sequence) for sequence in (scores, labels)
    )
    log_position_priors = (
        -0.5 * ((frame_positions[:, None] - phone_positions) / _FLAT_START_DEVIATION) ** 2
    ).log_softmax(dim=1)
    return -(scores[:, 1:].log_softmax(dim=1)[:, labels - 1] + log_position_priors).logsumexp(dim=1).sum()


def _select_hardware() -> tuple[torch.device, torch.dtype]:
    """Return the device and dtype. bfloat16 is several times faster where it is native, and much slower elsewhere."""
    has_gpu = torch.cuda.is_available()
    has_bfloat16 = (
        torch.cuda.is_bf16_supported() if has_gpu else getattr(torch.cpu, "_is_avx512_bf16_supported", bool)()
    )
    return torch.device("cuda" if has_gpu else "cpu"), torch.bfloat16 if has_bfloat16 else torch.float32
