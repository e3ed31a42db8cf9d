"""Frame-level cross-entropy training of the timing model, over the states of each clip's language."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.neural.phonological_features import BLANK, build_feature_matrix, describe_phone
from xenophone.acoustic.neural.timing import TimingFrontEnd, build_network_input, build_timing_model
from xenophone.acoustic.tree import MAX_STATES_PER_PHONE
from xenophone.arrays import Floats, Ints
from xenophone.corpora.seeding import create_named_rng
from xenophone.training.neural.network import HeadNetwork, to_array
from xenophone.training.neural.settings import HeadSettings
from xenophone.training.neural.timing_examples import PAUSE, SpectrogramAugmenter, TimedClip
from xenophone.training.neural.timing_settings import TimingSettings

DILATIONS = (1, 2, 4, 8, 1)  # in frames, cycled over the blocks
_BATCH_FRAMES = 2048  # including the gaps
_GAP_FRAMES = max(DILATIONS)  # between the clips of a batch
_OUTPUT_WIDTH = 48  # values per frame after the output projection
_LEARNING_RATE = 0.004  # at its peak
_WEIGHT_DECAY = 0.05
_IDENTITY_DROPOUT = 0.3  # probability of dropping a feature that names a phone or letter
# A phone in this fraction of the languages is in the language-independent phone set.
_MIN_LANGUAGE_FRACTION = 0.25


class _LanguageClips:
    def __init__(self, clips: Sequence[TimedClip], feature_names: Sequence[str]) -> None:
        counts = Counter(phone for clip in clips for phone in clip.phones if phone != PAUSE)
        self.clips, self.phones = clips, sorted(counts)
        self.phone_indices = {phone: index for index, phone in enumerate([PAUSE, *self.phones])}
        self.descriptions = torch.from_numpy(build_feature_matrix([BLANK, *self.phones], feature_names))
        state_fractions = np.repeat([counts[phone] for phone in self.phones], MAX_STATES_PER_PHONE) / (
            MAX_STATES_PER_PHONE * counts.total()
        )
        self.priors = torch.from_numpy(np.log([0.25, *0.75 * state_fractions]).astype(np.float32))


class TimingTrainer:
    """The network and optimisers of a timing model in training."""

    def __init__(self, languages: Sequence[Sequence[TimedClip]], settings: TimingSettings) -> None:
        """Initialise the network, and estimate the input statistics from a sample.

        Args:
            languages: Clips of each language.
            settings: Architecture and hyperparameters.
        """
        self.settings, self.update_count = settings, 0
        phones = {phone for clips in languages for clip in clips for phone in clip.phones} - {PAUSE}
        self.feature_names = tuple(sorted({feature for phone in [BLANK, *phones] for feature in describe_phone(phone)}))
        self.identity_mask = torch.tensor([name.startswith(("phone:", "letter:")) for name in self.feature_names])
        self.languages = [_LanguageClips(clips, self.feature_names) for clips in languages]
        self.language_probabilities = (
            np.sqrt([len(clips) for clips in languages]) / np.sqrt([len(clips) for clips in languages]).sum()
        )
        self.augmenter = SpectrogramAugmenter(rng := create_named_rng("timing", settings.seed))
        sample = np.concatenate([self._draw_example(rng)[1] for _ in range(100)])
        self.mean, self.deviation = sample.mean(axis=0), sample.std(axis=0) + 1e-3
        torch.manual_seed(settings.seed)
        head_settings = HeadSettings(width=settings.width, inner=2 * settings.width, blocks=settings.blocks, dropout=0)
        # No dropout, since augmentation never repeats a clip.
        self.network = HeadNetwork(len(self.mean), 0, head_settings).eval()
        self.network.dilations = [DILATIONS[index % len(DILATIONS)] for index in range(settings.blocks)]
        self.output_projection = (
            torch.randn(settings.width, _OUTPUT_WIDTH) / np.sqrt(2 * settings.width)
        ).requires_grad_()
        self.feature_vectors = torch.zeros(
            len(self.feature_names), MAX_STATES_PER_PHONE * (_OUTPUT_WIDTH + 1), requires_grad=True
        )
        named_parameters = dict(self.network.named_parameters())
        matrices = [named_parameters.pop(name) for name in list(named_parameters) if name.endswith("weight")]
        others = [*named_parameters.values(), self.output_projection, self.feature_vectors]
        self.optimisers = [
            torch.optim.Muon(matrices, weight_decay=_WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw", ns_steps=4),
            torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=_WEIGHT_DECAY, fused=True),
        ]

    def _draw_example(self, rng: np.random.Generator) -> tuple[_LanguageClips, Floats, Ints]:
        language = self.languages[rng.choice(len(self.languages), p=self.language_probabilities)]
        clip = language.clips[int(rng.integers(len(language.clips)))]
        mel, states = self.augmenter.draw_example(clip, [language.phone_indices[phone] for phone in clip.phones], rng)
        return language, build_network_input(mel), states

    def train_batch(self) -> float:
        """Train on the next batch, which depends only on the seed and update_count, and return the loss per frame."""
        loss = self._compute_loss(create_named_rng("timing", self.settings.seed, self.update_count))
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.update_count += 1
        progress = self.update_count / (self.settings.updates + 1)
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = _LEARNING_RATE * min(progress / 0.03, 1, (1 - progress) / 0.8)
            optimiser.step()
            optimiser.zero_grad()
        return loss.item()

    def _compute_loss(self, rng: np.random.Generator) -> Tensor:
        frames = np.zeros((_BATCH_FRAMES, len(self.mean)), np.float32)
        frame_mask = np.zeros((_BATCH_FRAMES, 1), np.float32)
        examples, start = [], 0
        while (free_frames := _BATCH_FRAMES - _GAP_FRAMES - start) > 0:
            language, inputs, states = self._draw_example(rng)
            span = slice(start, start + min(len(states), free_frames))
            frames[span], frame_mask[span] = (inputs[:free_frames] - self.mean) / self.deviation, 1
            examples.append((language, span, torch.from_numpy(states[:free_frames])))
            start = span.stop + _GAP_FRAMES
        with torch.autocast("cpu", torch.bfloat16, enabled=(has_bfloat16 := torch.cpu._is_avx512_bf16_supported())):
            mask = torch.from_numpy(frame_mask).to(torch.bfloat16 if has_bfloat16 else torch.float32)
            hidden = (self.network(torch.from_numpy(frames), mask) @ self.output_projection).float()
        # Without its identity feature, a phone must be recognised by its phonological features, like an unseen phone.
        dropped_mask = torch.from_numpy(rng.random(len(self.feature_names)) < _IDENTITY_DROPOUT) & self.identity_mask
        feature_vectors, total = self.feature_vectors * ~dropped_mask[:, None], torch.zeros(())
        for language, span, targets in examples:
            vectors = (language.descriptions @ feature_vectors).view(-1, _OUTPUT_WIDTH + 1)
            vectors = torch.cat([vectors[:1], vectors[MAX_STATES_PER_PHONE:]])  # a pause has one state
            scores = torch.addmm(vectors[:, -1] + language.priors, hidden[span], vectors[:, :-1].T)
            total = total + functional.cross_entropy(scores, targets, reduction="sum")
        return total / _BATCH_FRAMES

    def export_model(self) -> AcousticModel:
        """Return the acoustic model, with the phones that occur in enough of the languages."""
        language_counts = Counter(phone for language in self.languages for phone in language.phones)
        phones = sorted(
            phone for phone, count in language_counts.items() if count >= _MIN_LANGUAGE_FRACTION * len(self.languages)
        )
        frontend = TimingFrontEnd(
            self.network.export_conv_stack(self.mean, self.deviation), to_array(self.output_projection)
        )
        feature_vectors = to_array(self.feature_vectors).reshape(len(self.feature_names), MAX_STATES_PER_PHONE, -1)
        return build_timing_model(frontend, self.feature_names, feature_vectors, phones)
