"""Adds noise and a telephone channel to a data directory, or perturbs its speed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from xenophone.arrays import Floats
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.seeding import choose_random_item, create_named_rng
from xenophone.corpora.simulate.derive import DerivedUtterance, derive_data_dir
from xenophone.corpora.simulate.settings import ChannelSettings
from xenophone.features.channel import TELEPHONE_RATE, apply_alaw_codec, apply_telephone_band, change_speed
from xenophone.features.noise import RecordedNoise, add_noise, compute_car_snr, generate_noise
from xenophone.files.audio import AudioSource, read_audio
from xenophone.files.errors import InputError, quote_text


def _validate_settings(channel: ChannelSettings, has_noise_files: bool) -> None:
    fraction_range, band = channel.noise_stretch, channel.band
    if not (channel.noise or has_noise_files or channel.telephone):
        raise InputError("Nothing to simulate. Give --noise, --noise-files or --telephone true.")
    if len(fraction_range) != 2 or not 0 <= fraction_range[0] < fraction_range[1] <= 1:
        raise InputError("--noise-stretch takes a start and a later end between 0 and 1, such as 0,0.5.")
    if len(band) != 2 or not band[0] < band[1] <= TELEPHONE_RATE / 2:
        raise InputError("--band takes a lower and an upper edge up to 4000 Hz, such as 300,3400.")
    if not channel.snr or not channel.car_speed or max(map(abs, channel.snr)) > 200:
        raise InputError("--snr (within 200 dB of zero) and --car-speed each need at least one number.")
    if any(character.isspace() for character in channel.suffix):
        raise InputError(f"--suffix {quote_text(channel.suffix)} contains whitespace, which an utterance id cannot.")


def _apply_channel(
    utterance: Utterance, channel: ChannelSettings, recorded_noise: RecordedNoise | None
) -> tuple[Floats, int]:
    """Filter speech and noise separately and then mix them, so that the SNR applies within the passband."""
    rng = create_named_rng("channel", channel.seed, utterance.id)
    samples, sample_rate = read_audio(utterance.audio)
    if channel.telephone:
        apply_band_pass = partial(apply_telephone_band, band=(channel.band[0], channel.band[1]))
        samples, sample_rate = apply_band_pass(samples, sample_rate), TELEPHONE_RATE
    if noise_types := [*channel.noise, *([recorded_noise] if recorded_noise else [])]:
        noise_type = choose_random_item(noise_types, rng)
        snr = choose_random_item(channel.snr, rng)
        speed = choose_random_item(channel.car_speed, rng)
        sample_count = len(samples)
        if isinstance(noise_type, RecordedNoise):
            noise = noise_type.draw_samples(sample_count, sample_rate, rng)
        else:
            noise = generate_noise(str(noise_type), sample_count, sample_rate, rng, speed)
        if noise_type == "car" and channel.snr_by_speed:
            snr = compute_car_snr(speed)
        samples = add_noise(
            samples, apply_band_pass(noise, sample_rate) if channel.telephone else noise, snr, sample_rate
        )
    return apply_alaw_codec(samples) if channel.telephone else samples, sample_rate


def simulate_channel(
    input_directory: Path, output_directory: Path, channel: ChannelSettings, noise_files: Sequence[Path] = ()
) -> None:
    """Write a copy of a data directory with noise, a telephone channel, or both.

    Args:
        input_directory: The data directory to read.
        output_directory: The data directory to write.
        channel: The noise, the SNRs and the telephone band.
        noise_files: Recordings of noise, or directories of them.

    Raises:
        InputError: If `channel` is invalid or changes nothing, or `output_directory` contains other data.
    """
    _validate_settings(channel, bool(noise_files))
    start, end = channel.noise_stretch
    recorded_noise = RecordedNoise(noise_files, (start, end)) if noise_files else None
    renamed = [replace(utterance, id=utterance.id + channel.suffix) for utterance in read_data_dir(input_directory)]
    derive_data_dir(
        input_directory,
        output_directory,
        [DerivedUtterance(u, partial(_apply_channel, u, channel, recorded_noise)) for u in renamed],
    )


def _read_at_speed(audio: AudioSource, factor: float) -> tuple[Floats, int]:
    samples, sample_rate = read_audio(audio)
    return change_speed(samples, factor), sample_rate


def perturb_speed(input_directory: Path, output_directory: Path, factors: Sequence[float]) -> None:
    """Write a copy of every utterance at each speed.

    Resampling changes the voice, so each factor other than 1 prefixes the utterance and speaker ids.

    Args:
        input_directory: The data directory to read.
        output_directory: The data directory to write.
        factors: Speed factors, from 0.5 to 2.

    Raises:
        InputError: If a factor is out of range, the input already has such copies, or `output_directory` contains other
            data.
    """
    if not factors or not all(0.5 <= factor <= 2 for factor in factors):
        raise InputError("--factors takes speeds between 0.5 and 2, such as 0.9,1,1.1.")
    prefixes = {"" if factor == 1 else f"sp{factor:g}-": factor for factor in factors}
    items = [
        DerivedUtterance(
            replace(u, id=prefix + u.id, speaker=prefix + u.speaker), partial(_read_at_speed, u.audio, factor)
        )
        for u in read_data_dir(input_directory)
        for prefix, factor in prefixes.items()
    ]
    if len({item.utterance.id for item in items}) < len(items):
        raise InputError(
            f"{input_directory} already contains copies at these speeds. Start from the original directory."
        )
    derive_data_dir(input_directory, output_directory, items)
