"""Encoder outputs for a data directory, stored in 8 bits, so that training never runs the encoder."""

import json
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from xenophone.acoustic.neural.encoders import Encoder, WhisperEncoder, create_encoder
from xenophone.arrays import Floats, Ints, compute_offsets
from xenophone.components import UnknownComponentError, pack_component, unpack_component
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.seeding import create_named_rng
from xenophone.files.atomic import use_staging_directory, write_text
from xenophone.files.audio import read_audio
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.files.text import read_text
from xenophone.parallel.pool import map_shards
from xenophone.training.neural.augmentation import augment_audio, generate_random_noise
from xenophone.training.neural.settings import EncodingSettings

INDEX_FILE = "encoded.json"
_SHARD_SIZE = 50  # utterances per file
_NOISE_FRACTION = 0.015  # of the augmented copies are noise only, to train the head to output blanks


class EncodedClip(NamedTuple):
    """The quantised encoder output for one copy of an utterance."""

    utterance_id: str  # id in the data directory
    copy_index: int  # 0 for the original audio, otherwise the augmentation's seed
    is_speech: bool  # False if noise replaces the utterance
    quantised_frames: Ints  # (frame_count, encoder_width) int8, memory-mapped
    centre: Floats  # (encoder_width,) quantisation offset
    step: Floats  # (encoder_width,) quantisation step

    def dequantise_frames(self) -> Floats:
        """Return the encoder output as floats, shape (frame_count, encoder_width)."""
        return self.quantised_frames * self.step + self.centre


def encode_data_directory(data_directory: Path, output_directory: Path, settings: EncodingSettings) -> None:
    """Run the encoder on each requested copy of each utterance, and store the outputs.

    Args:
        data_directory: Data directory to encode.
        output_directory: Directory to write.
        settings: Encoder, layers, copies and device.

    Raises:
        InputError: If settings.layers or settings.copies is empty.
    """
    if not settings.layers or not settings.copies:
        raise InputError("Name at least one layer and one copy.")
    utterances, copy_indices = read_data_dir(data_directory), sorted(set(settings.copies))
    encoder = create_encoder(settings.encoder, settings.layers, settings.device)
    starts = range(0, len(utterances), _SHARD_SIZE)
    shards = [
        (f"{copy_index}-{start}", copy_index, utterances[start : start + _SHARD_SIZE])
        for copy_index in copy_indices
        for start in starts
    ]
    with use_staging_directory(output_directory) as staging:
        names = list(map_shards(partial(_encode_shard, encoder, staging), shards, "Encoding"))
    write_text(output_directory / INDEX_FILE, json.dumps({"encoder": pack_component(encoder)[0], "shards": names}))


def read_encoded_clips(directory: Path) -> tuple[Encoder, list[EncodedClip]]:
    """Open the output of `encode_data_directory`.

    Args:
        directory: Directory with the encoder outputs.

    Returns:
        The encoder that produced them, and the clips.

    Raises:
        InputError: If directory has no index file, or the index names an unknown encoder type.
    """
    if not (directory / INDEX_FILE).is_file():
        raise InputError(f"{directory} has no {INDEX_FILE}. Make it with steps/encode.py.")
    index = json.loads(read_text(directory / INDEX_FILE))
    try:
        # An index without the key "part" was written for Whisper.
        encoder = unpack_component({"part": WhisperEncoder.type_name} | index["encoder"], {})
    except UnknownComponentError as error:
        message = f"this release has no encoder of type {quote_text(str(error))}. Upgrade xenophone."
        raise InputError(format_located_message(directory / INDEX_FILE, None, message)) from None
    clips = []
    for name in index["shards"]:
        quantised_frames = np.load(directory / f"{name}.npy", mmap_mode="r")
        metadata = dict(np.load(directory / f"{name}.npz"))
        clip_arrays = np.split(quantised_frames, metadata["offsets"][1:-1])
        for utterance_id, is_speech, clip_frames in zip(
            metadata["ids"].tolist(), metadata["spoken"].tolist(), clip_arrays, strict=True
        ):
            clips.append(
                EncodedClip(
                    utterance_id, int(metadata["copy"]), is_speech, clip_frames, metadata["centre"], metadata["step"]
                )
            )
    return encoder, clips


def _encode_shard(encoder: Encoder, directory: Path, shard: tuple[str, int, list[Utterance]]) -> str:
    name, copy_index, utterances = shard
    clips, speech_flags, sample_rate = [], [], encoder.sample_rate
    for utterance in utterances:
        samples = read_audio(utterance.audio, sample_rate)[0]
        rng = create_named_rng(utterance.id, copy_index)
        speech_flags.append(not copy_index or rng.random() > _NOISE_FRACTION)
        if not speech_flags[-1]:
            samples = generate_random_noise(len(samples) // 2, sample_rate, rng)
        elif copy_index:
            samples = augment_audio(samples, sample_rate, rng)
        clips.append(encoder.encode(samples))
    frames = np.concatenate(clips)
    low, high = frames.min(axis=0), frames.max(axis=0)
    centre, step = (low + high) / 2, np.maximum(high - low, 1e-6) / 254
    frames -= centre
    frames /= step
    np.save(directory / f"{name}.npy", np.rint(frames, out=frames).astype(np.int8))
    ids, offsets = [utterance.id for utterance in utterances], compute_offsets([len(clip) for clip in clips])
    np.savez(
        directory / f"{name}.npz",
        ids=ids,
        copy=copy_index,
        spoken=speech_flags,
        offsets=offsets,
        centre=centre,
        step=step,
    )
    return name
