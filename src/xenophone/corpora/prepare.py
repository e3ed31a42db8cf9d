"""Reads a corpus in any format as utterances, and writes several corpora as one data directory."""

import logging
import os
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from xenophone.corpora.datadir import SKIPPED_FILE, Utterance
from xenophone.corpora.formats import FORMATS, detect_format
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.readers.common import ReaderContext
from xenophone.corpora.selection import combine_utterances, is_in_kaldi_order, select_utterances, split_by_speaker
from xenophone.corpora.settings import ReaderSettings, SelectionSettings
from xenophone.corpora.tools import write_derived_data_dir
from xenophone.files.atomic import remove_output, write_lines
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.files.errors import InputError, quote_text, raise_problems

logger = logging.getLogger(__name__)

COMMAND_AUDIO_DIRECTORY = "command_audio"  # in a data directory: the output of the corpus's wav.scp commands
_MAX_LOGGED_SKIP_COUNT = 10
_INVALID_IN_KALDI_TEXT = re.compile(r"</?s>|(?<!\w)#(?=0\b)|[\x00-\x1f\x7f-\x9f\ufeff]")

TextNormaliser = Callable[[str], list[str]]  # converts raw text to normalised words, as a Lang does


def read_corpus(path: Path, format: str = "auto", language: str = "", encoding: str = "") -> list[Utterance]:
    """Read all utterances of a corpus.

    Args:
        path: A corpus directory or file.
        format: A key of FORMATS, or "auto" to detect it.
        language: The language whose text normalisation is applied. If empty, the words are not normalised.
        encoding: The character set of the corpus's text; by default, that of its format.

    Returns:
        The utterances, sorted by id.

    Raises:
        InputError: If the corpus is missing, malformed or empty.
    """
    return load_corpus(CorpusSource(path, ReaderSettings(format=format, language=language, encoding=encoding)))[0]


def read_speech(
    path: Path, reader_settings: ReaderSettings, normaliser: TextNormaliser | None = None
) -> list[Utterance]:
    """Read a corpus, or a directory of recordings without any transcript as untranscribed speech.

    Args:
        path: A corpus directory or file.
        reader_settings: How to read it.
        normaliser: Converts a transcript to words; by default, the normalisation of reader_settings.language.

    Returns:
        The utterances, sorted by id.

    Raises:
        InputError: If the corpus is missing, malformed or empty.
    """
    from xenophone.corpora.readers.folder import has_transcripts

    if path.exists() and _resolve_format(path, reader_settings) == "folder" and not has_transcripts(path):
        reader_settings = replace(reader_settings, untranscribed=True)
    return load_corpus(CorpusSource(path, reader_settings), normaliser)[0]


def prepare_corpus(
    corpora: Sequence[CorpusSource],
    data_directory: Path,
    selection: SelectionSettings,
    normaliser: TextNormaliser | None = None,
    same_speakers: bool = False,
) -> None:
    """Write corpora as one data directory, with a list of the entries that were skipped.

    Args:
        corpora: The corpora and their reader settings.
        data_directory: The output directory.
        selection: The subset of the combined utterances to write.
        normaliser: Converts a transcript to words; by default, the normalisation of each corpus's language.
        same_speakers: Whether equal speaker ids in different corpora are the same person.

    Raises:
        InputError: If a corpus is missing, malformed or empty, or selection leaves no utterances.
    """
    loaded = [load_corpus(corpus, normaliser) for corpus in corpora]
    utterances = select_utterances(
        combine_utterances([corpus_utterances for corpus_utterances, _ in loaded], same_speakers), selection
    )
    source_directories = [directory for corpus in corpora for directory in (corpus.path, corpus.path.parent)]
    write_derived_data_dir(
        source_directories,
        data_directory,
        _replace_commands_with_files(utterances, data_directory.absolute() / COMMAND_AUDIO_DIRECTORY),
    )
    if skipped := [line for _, lines in loaded for line in lines]:
        write_lines(data_directory / SKIPPED_FILE, skipped)
    else:
        remove_output(data_directory / SKIPPED_FILE)
    if not is_in_kaldi_order(utterances):
        logger.info("Kaldi itself requires ids that sort by speaker: utils/subset_data.py --kaldi-ids true makes them.")


def _replace_commands_with_files(utterances: Sequence[Utterance], audio_directory: Path) -> list[Utterance]:
    """Run each command once and store its audio, since another corpus could forge a stored permission to run it."""
    commands = sorted({(u.audio.location, u.audio.channel) for u in utterances if u.audio.is_command}, key=str)
    files = {command: audio_directory / f"{index:07d}.wav" for index, command in enumerate(commands)}
    for (command, channel), file in files.items():
        write_audio(file, *read_audio(AudioSource(command, channel=channel, is_command=True)))
    return [
        replace(u, audio=AudioSource(str(files[u.audio.location, u.audio.channel]), u.audio.start, u.audio.end))
        if u.audio.is_command
        else u
        for u in utterances
    ]


def load_corpus(corpus: CorpusSource, normaliser: TextNormaliser | None = None) -> tuple[list[Utterance], list[str]]:
    """Read a corpus, select the requested split, and normalise its transcripts.

    Args:
        corpus: The corpus and its reader settings.
        normaliser: Converts a transcript to words; by default, the normalisation of the settings' language.

    Returns:
        The utterances sorted by id, and a message for each file or entry that was skipped.

    Raises:
        InputError: If the corpus is missing or malformed, a setting is invalid, or the split has no usable utterances.
    """
    path, settings = Path(os.path.abspath(corpus.path)), corpus.reader_settings  # noqa: PTH100 (keeps links' names)
    if not path.exists():
        raise InputError(f"{corpus.path} does not exist. Check the corpus path.")
    if settings.part not in ("", "train", "dev", "test"):
        raise InputError(f"Unknown split {quote_text(settings.part)}. Choose from train, dev, test.")
    format_name, context = _resolve_format(path, settings), ReaderContext(settings, corpus.is_preset)
    utterances = sorted(
        import_module(f"xenophone.corpora.readers.{format_name}").read_utterances(path, context), key=lambda u: u.id
    )
    raise_problems(context.malformed)
    if not any(context.unsuitable_reasons.get(u.id, True) for u in utterances):
        raise_problems([f"{corpus.path} is empty: read as {format_name}, it gives no utterances.", *context.skipped])
    if not any(u.audio.is_command or os.path.isfile(u.audio.location) for u in utterances):  # noqa: PTH113
        example = quote_text(utterances[0].audio.location)
        raise InputError(f"{corpus.path}: none of its recordings exists, such as {example}. Check the paths.")
    if settings.part and not context.has_predefined_split:
        utterances = _select_split(utterances, corpus)
    context.skip_reason_counts.update(filter(None, (context.unsuitable_reasons.get(u.id) for u in utterances)))
    utterances = [u for u in utterances if u.id not in context.unsuitable_reasons]
    _log_summary(corpus.path, format_name, len(utterances), context)
    if not utterances:
        raise InputError(f"{corpus.path} has no suitable utterances in this split. Check --part.")
    return _normalise_transcripts(utterances, settings.language, normaliser), context.skipped


def _resolve_format(path: Path, settings: ReaderSettings) -> str:
    if settings.format == "auto":
        return "names" if settings.pattern else detect_format(path)
    if settings.format not in FORMATS:
        raise InputError(f"Unknown format {quote_text(settings.format)}. Choose from auto, {', '.join(FORMATS)}.")
    return settings.format


def _log_summary(path: Path, format_name: str, utterance_count: int, context: ReaderContext) -> None:
    for line in context.skipped[:_MAX_LOGGED_SKIP_COUNT]:
        logger.warning("Left out %s", line)
    if (omitted_count := len(context.skipped) - _MAX_LOGGED_SKIP_COUNT) > 0:
        logger.warning("Left out %d more. A prepared data directory lists them in %s.", omitted_count, SKIPPED_FILE)
    reasons = "; ".join(f"{count}: {reason}" for reason, count in context.skip_reason_counts.most_common())
    summary = (
        f"kept {utterance_count} utterances and skipped {context.skip_reason_counts.total()}"
        + f" ({reasons})" * bool(reasons)
    )
    logger.log(logging.WARNING if context.skipped else logging.INFO, "%s, read as %s: %s.", path, format_name, summary)


def _select_split(utterances: list[Utterance], corpus: CorpusSource) -> list[Utterance]:
    """Return the requested split of a corpus that has no predefined splits."""
    settings = corpus.reader_settings
    if corpus.test_speakers:
        test = [u for u in utterances if u.speaker in corpus.test_speakers]
        train = [u for u in utterances if u.speaker not in corpus.test_speakers]
    elif settings.split:
        train, test = split_by_speaker(utterances, settings.test_percent)
        logger.info(
            "%s has no predefined splits: divided into %d to train and %d to test.", corpus.path, len(train), len(test)
        )
    else:
        return utterances
    if settings.part == "dev":
        raise InputError(f"{corpus.path} has no dev split. Divide its train split with utils/subset_data.py.")
    return train if settings.part == "train" else test


def _normalise_transcripts(
    utterances: list[Utterance], language: str, normaliser: TextNormaliser | None
) -> list[Utterance]:
    if language:
        from xenophone.phonetics.languages import resolve_language_tag
        from xenophone.phonetics.spelling import normalise_text

        language = resolve_language_tag(language) if " " in language else language  # utt2lang holds one field
        normaliser = normaliser or partial(normalise_text, language=language)
    split_words = cache(normaliser or str.split)

    def normalise_utterance(utterance: Utterance) -> Utterance:
        words = utterance.words and tuple(split_words(_INVALID_IN_KALDI_TEXT.sub("", " ".join(utterance.words))))
        return replace(utterance, words=words, language=language or utterance.language)

    return list(map(normalise_utterance, utterances))
