"""Copies speech into several noise conditions, and records each copy's condition and origin."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.corpora.datadir import Utterance, read_data_dir, strip_speed_prefix, write_data_dir, write_transcripts
from xenophone.corpora.selection import combine_utterances
from xenophone.corpora.simulate.channel import simulate_channel
from xenophone.corpora.simulate.settings import ChannelSettings
from xenophone.corpora.synthetic import is_synthetic, set_synthetic_marker
from xenophone.files.errors import InputError
from xenophone.phonetics.symbols import UNKNOWN_WORD, is_non_speech_token, set_language_tag

ORIGIN_FILE = "utt2origin"
TRAINING_NOISE_FRACTION = 0.6  # of each noise file; tests take the rest


def simulate_conditions(
    data_directories: Sequence[Path],
    output_directory: Path,
    conditions: Sequence[str],
    tag: str,
    noise_paths: Sequence[Path] = (),
    is_training: bool = False,
) -> None:
    """Write the transcribed utterances with the noise of each condition, and with utt2condition and utt2origin.

    Args:
        data_directories: The clean speech.
        output_directory: The data directory to write. A speaker gets another name in each condition.
        conditions: Integers: SNRs in dB with noise_paths, or else km/h of simulated car noise. Empty adds no noise.
        tag: The language tag of the words, which also prefixes utterance ids and speakers.
        noise_paths: Recordings of noise, or directories of them.
        is_training: Whether each utterance gets one condition in turn, and not all of them.

    Raises:
        InputError: If a condition is not an integer.
    """
    if not all(condition.removeprefix("-").isdecimal() for condition in conditions):
        raise InputError(f"The conditions are {' '.join(conditions)}. Give integers, such as 0 40 80 110.")
    sources = combine_utterances([read_data_dir(directory) for directory in data_directories])
    utterances, labels, origins = list[Utterance](), dict[str, list[str]](), dict[str, list[str]]()
    for index, condition in enumerate(conditions or [""]):
        copies = []
        for source in sources[index :: len(conditions) or 1] if is_training else sources:
            if source.words is not None:
                copies.append(copy := _copy_utterance(source, tag, index))
                origins[copy.id] = [strip_speed_prefix(source.speaker), f"{tag}-{source.id}"]
        if condition and copies:
            channel = _build_channel(float(condition), bool(noise_paths), is_training)
            clean_directory, noisy_directory = output_directory / f"quiet{index}", output_directory / f"noisy{index}"
            write_data_dir(clean_directory, copies)
            simulate_channel(clean_directory, noisy_directory, channel, noise_paths)
            copies = read_data_dir(noisy_directory)
        utterances += copies
        label = [condition, "dB" if noise_paths else "km/h"] if condition else ["as", "recorded"]
        labels |= {copy.id: label for copy in copies}
    write_data_dir(output_directory, utterances)
    write_transcripts(output_directory / "utt2condition", labels)
    write_transcripts(output_directory / ORIGIN_FILE, origins)
    set_synthetic_marker(output_directory, any(map(is_synthetic, data_directories)))


def _copy_utterance(source: Utterance, tag: str, condition_index: int) -> Utterance:
    speaker = f"{tag}-{source.speaker}-{condition_index}"
    words = (
        word if is_non_speech_token(word) or word == UNKNOWN_WORD else set_language_tag(word, tag)
        for word in source.words or ()
    )
    return replace(source, id=f"{speaker}-{source.id}", speaker=speaker, words=tuple(words))


def _build_channel(condition: float, has_noise_files: bool, is_training: bool) -> ChannelSettings:
    if has_noise_files:
        fraction_range = (0, TRAINING_NOISE_FRACTION) if is_training else (TRAINING_NOISE_FRACTION, 1)
        return ChannelSettings(snr=(condition,), noise_stretch=fraction_range)
    return ChannelSettings(noise=("car",), car_speed=(abs(condition),), snr_by_speed=True)
