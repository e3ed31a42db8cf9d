"""Simulates recordings: synthesis, vocal tract, reverberation, microphone, noise events and background noise."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from xenophone.arrays import Floats
from xenophone.corpora.generate.accent import AccentSimulator
from xenophone.corpora.generate.prompts import Prompt, list_inventory_words
from xenophone.corpora.generate.settings import GenerationSettings
from xenophone.corpora.generate.speakers import SyntheticSpeaker
from xenophone.corpora.seeding import choose_random_item, create_named_rng
from xenophone.features.channel import TELEPHONE_BAND, add_reverberation, apply_filter, compute_bandpass_gains
from xenophone.features.noise import add_noise, compute_car_snr, generate_noise, generate_shaped_noise
from xenophone.features.snr import compute_active_power
from xenophone.files.audio import resample_audio
from xenophone.files.errors import InputError, quote_text
from xenophone.phonetics import espeak
from xenophone.phonetics.symbols import is_non_speech_token

_TRUNCATION_SECONDS = 0.12  # removed from a word that is annotated with ~


def add_random_annotation(prompt: Prompt, probability: float, allow_corruption: bool, rng: Generator) -> Prompt:
    """Add one of SpeechDat's annotations to a prompt at random.

    Args:
        prompt: The words.
        probability: Probability of adding an annotation.
        allow_corruption: Whether it may be a truncated, mispronounced or unintelligible word instead of a non-speech
            token.
        rng: Random number generator.

    Returns:
        The prompt, with at most one annotation added.
    """
    if rng.random() >= probability:
        return prompt
    noise_variants = [
        ("[spk]", *prompt),
        (*prompt, "[spk]"),
        ("[fil]", *prompt),
        ("[sta]", *prompt),
        (*prompt, "[int]"),
    ]
    first, last = prompt[0], prompt[-1]
    corrupted_variants = [
        (f"~{first}", *prompt[1:]),
        (*prompt[:-1], f"{last}~"),
        (f"*{first}", *prompt[1:]),
        (*prompt, "**"),
    ]
    return choose_random_item(corrupted_variants if allow_corruption and rng.random() < 0.2 else noise_variants, rng)


def _is_noise_token(token: str) -> bool:
    """Return whether `token` is rendered as a noise burst, unlike a hesitation or stationary noise."""
    return is_non_speech_token(token) and token not in ("[fil]", "[sta]")


@dataclass(frozen=True)
class RecordingSimulator:
    """Synthesises prompts and passes them through each speaker's acoustic channel.

    Attributes:
        generation: The speakers' settings and their acoustic conditions.
        accent_simulator: Converts prompts to eSpeak's input.
        sample_rate: Output sample rate in Hz.
        is_telephone: Whether speech and noise are limited to the telephone band.
    """

    generation: GenerationSettings
    accent_simulator: AccentSimulator
    sample_rate: int
    is_telephone: bool

    @classmethod
    def from_prompts(
        cls, generation: GenerationSettings, prompts: Sequence[Prompt], sample_rate: int, is_telephone: bool
    ) -> RecordingSimulator:
        """Validate the settings and build a simulator.

        Args:
            generation: The speakers' settings and their acoustic conditions.
            prompts: The source of the phoneme inventory if the language has no word list.
            sample_rate: Output sample rate in Hz.
            is_telephone: Whether to limit the signal to the telephone band.

        Returns:
            The simulator.

        Raises:
            InputError: If a setting in `generation` is out of range.
        """
        if max(generation.accent, generation.slips, generation.variability / 2) > 1:
            raise InputError("--accent and --slips range from 0 to 1, and --variability from 0 to 2.")
        if len(generation.snr_range) not in (1, 2) or not generation.car_speed:
            raise InputError("--snr-range takes one or two numbers, and --car-speed at least one.")
        accent_simulator = AccentSimulator(
            generation.language, list_inventory_words(generation.language, prompts), generation.slips
        )
        return cls(generation, accent_simulator, sample_rate, is_telephone)

    def synthesise_prompts(self, speaker: SyntheticSpeaker, prompts: dict[str, Prompt]) -> list[Floats]:
        """Synthesise one speaker's prompts, deterministically.

        Args:
            speaker: The speaker.
            prompts: The prompts by utterance id, which seeds each one's random numbers.

        Returns:
            The samples of each prompt, in order, each of shape (sample_count,).
        """
        rngs = [create_named_rng("take", utterance_id) for utterance_id in prompts]
        espeak_inputs = [
            [self._format_espeak_input(phrase, speaker, rng) for phrase in _split_at_noise_tokens(prompt)]
            for prompt, rng in zip(prompts.values(), rngs, strict=True)
        ]
        formant_scales = [
            speaker.formant_scale * 2 ** rng.normal(0, 0.02 * self.generation.variability) for rng in rngs
        ]
        with espeak.reset_engine(int(rngs[0].integers(2**31))):
            phrase_audio = [
                [
                    self._synthesise_phrase(espeak_input, speaker, formant_scale, rng) if espeak_input else b""
                    for espeak_input in phrases
                ]
                for phrases, formant_scale, rng in zip(espeak_inputs, formant_scales, rngs, strict=True)
            ]
        return [
            self._apply_channel(
                self._assemble_utterance(prompt, phrases, formant_scale, rng), "[sta]" in prompt, speaker, rng
            )
            for prompt, phrases, formant_scale, rng in zip(
                prompts.values(), phrase_audio, formant_scales, rngs, strict=True
            )
        ]

    def _format_espeak_input(self, phrase: Prompt, speaker: SyntheticSpeaker, rng: Generator) -> str:
        text = self.accent_simulator.format_espeak_input(phrase, speaker, rng)
        return text and text + choose_random_item((" .", " .", " ,", " ?", " !"), rng)

    def _synthesise_phrase(
        self, espeak_input: str, speaker: SyntheticSpeaker, formant_scale: float, rng: Generator
    ) -> bytes:
        """Synthesise a phrase, slowed by `formant_scale` to compensate for the later resampling."""
        tempo, pitch = rng.normal(0, self.generation.variability, 2)
        return espeak.synthesise_speech(
            espeak_input,
            speaker.language,
            speaker.voice_variant,
            round(speaker.words_per_minute * 2 ** (0.1 * tempo) / formant_scale),
            int(np.clip(speaker.pitch + 5 * pitch, 0, 99)),
            speaker.pitch_range,
        )

    def _generate_pause(self, min_seconds: float, max_seconds: float, rng: Generator) -> Floats:
        return np.zeros(int(rng.uniform(min_seconds, max_seconds) * self.sample_rate), np.float32)

    def _generate_noise_burst(self, token: str, rng: Generator) -> Floats:
        """Generate a knock for [int], and a breath for any other token."""
        sample_count, centre_hz = int(rng.uniform(0.15, 0.4) * self.sample_rate), rng.uniform(500, 2500)
        noise = generate_shaped_noise(
            sample_count, self.sample_rate, rng, lambda hertz: 1 / (1 + ((hertz - centre_hz) / 600) ** 2)
        )
        envelope = np.logspace(0.3, -2, sample_count) if token == "[int]" else np.hanning(sample_count)
        return (noise * envelope * rng.uniform(0.2, 0.6)).astype(np.float32)

    def _assemble_utterance(
        self, prompt: Prompt, phrase_audio: Sequence[bytes], formant_scale: float, rng: Generator
    ) -> Floats:
        """Concatenate phrases at unit level, with noise bursts between them and a pause at each untruncated end."""
        segments = []
        for pcm_bytes, noise_token in zip(phrase_audio, [*filter(_is_noise_token, prompt), ""], strict=True):
            samples = np.frombuffer(pcm_bytes, np.int16)
            if len(active_indices := np.flatnonzero(np.abs(samples) > 30)):
                speech = samples[active_indices[0] : active_indices[-1] + 1].astype(np.float32)
                speech = resample_audio(speech, espeak.SAMPLE_RATE * formant_scale, self.sample_rate)
                segments.append(speech / np.float32(np.sqrt(compute_active_power(speech, self.sample_rate)) + 1e-9))
            if noise_token:
                segments += [
                    self._generate_pause(0.05, 0.2, rng),
                    self._generate_noise_burst(noise_token, rng),
                    self._generate_pause(0.05, 0.2, rng),
                ]
        if not segments:
            raise InputError(
                f"eSpeak produces no speech for {quote_text(' '.join(prompt))}. Check the text's language."
            )
        speech = np.concatenate(segments)
        truncated_count = min(int(_TRUNCATION_SECONDS * self.sample_rate), len(speech) // 3)
        leading_pause, trailing_pause = self._generate_pause(0.15, 0.45, rng), self._generate_pause(0.2, 0.5, rng)
        if prompt[0].startswith("~"):
            return np.concatenate([speech[truncated_count:], trailing_pause])
        return np.concatenate(
            [leading_pause, speech[:-truncated_count]]
            if prompt[-1].endswith("~")
            else [leading_pause, speech, trailing_pause]
        )

    def _apply_channel(self, speech: Floats, has_hum: bool, speaker: SyntheticSpeaker, rng: Generator) -> Floats:
        """Apply reverberation, the microphone's response, the speaker's level and background noise."""
        sample_rate, sample_count = self.sample_rate, len(speech)

        def compute_band_gains(hertz: Floats) -> Floats:
            return (
                compute_bandpass_gains(hertz, *TELEPHONE_BAND)
                if self.is_telephone
                else compute_bandpass_gains(hertz, 60, sample_rate)
            )

        def compute_microphone_gains(hertz: Floats) -> Floats:
            knots = np.linspace(0, np.sqrt(sample_rate / 2), len(speaker.equaliser_db)) ** 2
            gains = np.interp(hertz, knots, 10 ** (np.array(speaker.equaliser_db) / 20))
            return gains.astype(np.float32) * compute_band_gains(hertz)

        speech = apply_filter(
            add_reverberation(speech, sample_rate, speaker.reverberation_seconds, speaker.reverberation_level_db, rng),
            sample_rate,
            compute_microphone_gains,
        )
        level = 10 ** ((speaker.speech_level_db + rng.normal(0, 1.5)) / 20)
        speech *= np.float32(level / (np.sqrt(compute_active_power(speech, sample_rate)) + 1e-9))
        if has_hum:
            tone = np.sin(2 * np.pi * rng.uniform(350, 1200) / sample_rate * np.arange(sample_count))
            speech = speech + (tone * level * 0.2).astype(np.float32)
        if not speaker.noise_type:
            return speech
        speed, snr = choose_random_item(self.generation.car_speed, rng), speaker.snr
        if speaker.noise_type == "car" and self.generation.snr_by_speed:
            snr = compute_car_snr(speed) + rng.normal(0, 2)
        noise = generate_noise(speaker.noise_type, sample_count, sample_rate, rng, speed)
        return add_noise(
            speech,
            apply_filter(noise, sample_rate, compute_band_gains) if self.is_telephone else noise,
            snr,
            sample_rate,
        )


def _split_at_noise_tokens(prompt: Prompt) -> list[Prompt]:
    """Return the phrases between noise tokens, including empty ones."""
    boundaries = [-1, *(index for index, token in enumerate(prompt) if _is_noise_token(token)), len(prompt)]
    return [prompt[start + 1 : end] for start, end in zip(boundaries, boundaries[1:], strict=False)]
