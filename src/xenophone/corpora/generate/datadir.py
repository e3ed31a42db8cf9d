"""Generates a Kaldi data directory."""

import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import cycle, islice
from pathlib import Path

from xenophone.corpora.datadir import Utterance, write_data_dir
from xenophone.corpora.generate import prompts as prompt_sources
from xenophone.corpora.generate.prompts import Prompt
from xenophone.corpora.generate.recording import RecordingSimulator, add_random_annotation
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.corpora.generate.speakers import SyntheticSpeaker, generate_speaker
from xenophone.corpora.seeding import create_named_rng
from xenophone.corpora.simulate.derive import SHARD_SIZE
from xenophone.corpora.synthetic import is_synthetic, set_synthetic_marker
from xenophone.features.channel import TELEPHONE_RATE, apply_alaw_codec, prevent_clipping
from xenophone.files.atomic import use_staging_directory
from xenophone.files.audio import AudioSource, write_audio
from xenophone.files.errors import InputError, format_located_message
from xenophone.parallel.pool import map_shards
from xenophone.phonetics.espeak import resolve_espeak_language
from xenophone.phonetics.symbols import get_language_tag, is_non_speech_token, set_language_tag, strip_language_tag
from xenophone.rebuild.guard import guard_output

AUDIO_DIRECTORY_NAME = "generated_audio"

logger = logging.getLogger(__name__)


def _iter_prompts(
    generation: GenerationSettings, data_set: DataSetSettings, user_prompts: Sequence[Prompt]
) -> Iterator[Prompt]:
    language = resolve_espeak_language(data_set.text_language or generation.language)
    rng = create_named_rng("prompts", generation.language, generation.seed, data_set.part, data_set.name)
    lengths = data_set.min_words, data_set.max_words
    source: Iterator[Prompt]
    if user_prompts:
        source = cycle(user_prompts) if data_set.in_order else prompt_sources.iter_shuffled_prompts(user_prompts, rng)
    elif data_set.prompts == "digits":
        source = prompt_sources.iter_word_strings(prompt_sources.list_digit_words(language), *lengths, rng)
    elif data_set.prompts == "words":
        source = prompt_sources.iter_shuffled_prompts(
            [(word,) for word in prompt_sources.list_frequent_words(language, generation.vocabulary)], rng
        )
    else:
        source = prompt_sources.iter_random_sentences(
            prompt_sources.list_frequent_words(language, generation.vocabulary), *lengths, rng
        )
    tag = "" if language == generation.language else language
    for prompt in source:
        words = tuple(
            word if get_language_tag(word) or is_non_speech_token(word) else set_language_tag(word, tag)
            for word in prompt
        )
        yield add_random_annotation(words, data_set.marks, False, rng)


def _synthesise_shard(
    simulator: RecordingSimulator, audio_directory: Path, shard: tuple[SyntheticSpeaker, dict[str, Prompt]]
) -> float:
    """Write the audio of one shard, and return its duration in seconds."""
    recordings = simulator.synthesise_prompts(*shard)
    for utterance_id, samples in zip(shard[1], recordings, strict=True):
        output_samples = apply_alaw_codec(samples) if simulator.is_telephone else prevent_clipping(samples)
        write_audio(audio_directory / f"{utterance_id}.wav", output_samples, simulator.sample_rate)
    return sum(map(len, recordings)) / simulator.sample_rate


def generate_data_dir(
    output_directory: Path, generation: GenerationSettings, data_set: DataSetSettings, sentences: Sequence[Prompt] = ()
) -> list[Utterance]:
    """Write a data directory of synthetic speech, with its audio inside.

    Args:
        output_directory: The data directory to write.
        generation: The speakers and their acoustic conditions.
        data_set: The split, the prompts and the audio format.
        sentences: The prompts to read. If it is empty, prompts are generated as `data_set` specifies.

    Returns:
        The utterances that were written.

    Raises:
        InputError: If a setting is invalid, or `output_directory` contains real speech.
    """
    if not re.fullmatch(r"[\w.-]{0,100}", data_set.name):
        raise InputError("--name may contain only letters, digits, dots, hyphens and underscores.")
    if not data_set.min_words <= data_set.max_words <= prompt_sources.MAX_PROMPT_WORDS:
        raise InputError(f"--max-words must lie between --min-words and {prompt_sources.MAX_PROMPT_WORDS}.")
    if (output_directory / "wav.scp").exists() and not is_synthetic(output_directory):
        raise InputError(
            format_located_message(
                output_directory, None, "is a data directory of real speech. Choose another output directory."
            )
        )
    generation = replace(generation, language=resolve_espeak_language(generation.language))
    source = _iter_prompts(generation, data_set, sentences)
    audio_directory = output_directory.resolve() / AUDIO_DIRECTORY_NAME
    shards, utterances = [], []
    for speaker_index in range(generation.speakers):
        speaker = generate_speaker(generation, data_set.part, speaker_index)
        stem = "-".join(filter(None, (speaker.id, data_set.name)))
        speaker_prompts = [
            (f"{stem}-{index:04d}", prompt) for index, prompt in enumerate(islice(source, data_set.utterances))
        ]
        shards += [
            (speaker, dict(speaker_prompts[start : start + SHARD_SIZE]))
            for start in range(0, len(speaker_prompts), SHARD_SIZE)
        ]
        utterances += [
            Utterance(
                id=utterance_id,
                speaker=speaker.id,
                audio=AudioSource(str(audio_directory / f"{utterance_id}.wav")),
                words=prompt if data_set.keep_tags else tuple(map(strip_language_tag, prompt)),
                language=resolve_espeak_language(data_set.text_language or generation.language),
                gender=speaker.gender,
            )
            for utterance_id, prompt in speaker_prompts
        ]
    sample_rate = TELEPHONE_RATE if data_set.telephone else data_set.sample_rate
    prompts = [prompt for _, shard in shards for prompt in shard.values()]
    simulator = RecordingSimulator.from_prompts(generation, prompts, sample_rate, data_set.telephone)
    with use_staging_directory(audio_directory) as staging_directory:
        seconds = sum(map_shards(partial(_synthesise_shard, simulator, staging_directory), shards, "Generating"))
    set_synthetic_marker(output_directory)
    write_data_dir(output_directory, utterances)
    logger.info("Wrote %d synthetic utterances, %.1f minutes, to %s.", len(utterances), seconds / 60, output_directory)
    return utterances


def tiny_corpus(
    folder: Path,
    language: str = "en",
    sentences: Sequence[str] = (),
    part: str = "train",
    speakers: int = 4,
    utterances: int = 10,
    sample_rate: int = 16000,
) -> list[Utterance]:
    """Write a small data directory of clear synthetic speech, for tests and trials.

    Args:
        folder: The data directory to write.
        language: A language that has an eSpeak voice.
        sentences: The sentences to read. The default is strings of one to four digits.
        part: The split: train, dev or test. Splits have no speakers in common.
        speakers: Number of speakers.
        utterances: Number of utterances per speaker.
        sample_rate: Sample rate in Hz.

    Returns:
        The utterances that were written.

    Raises:
        InputError: If `language` is unsupported, or `folder` contains real speech.
    """
    generation = GenerationSettings(language, speakers, variability=0.3, slips=0, noise=("pink",), snr_range=(30, 35))
    data_set = DataSetSettings(part, "", utterances, "digits", min_words=1, max_words=4, sample_rate=sample_rate)
    prompts = [prompt_sources.parse_prompt(sentence, language) for sentence in sentences]
    with guard_output(folder):
        return generate_data_dir(folder, generation, data_set, prompts)
