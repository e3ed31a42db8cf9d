"""Writes the output directory of `xenophone align`.

    NAME.TextGrid, NAME.eaf  the input's tiers, then words and phones, or SPEAKER - words and SPEAKER - phones
    NAME.ctm                 recording, channel (1, or A or B for a speaker who has one), start, duration, word, score
    NAME.json                each utterance with its score, warnings (doubts), words and phones
    words.csv                every word of the latest run, with its times, score and status
    doubtful.txt             recording, score and reasons, worst first; also whatever could not be read or aligned
    new_words.csv            out-of-vocabulary words, with counts, G2P phones and utterances

NAME is the recording's path in the corpus, or its id in a data directory. Overlapping segments get further tiers. The
phones are the lexicon's, also where the model substitutes others. If another recording's results already have
the name, NAME~2 is used.
"""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from xenophone.acoustic.model_directory import Model
from xenophone.alignment.aligner import Aligner, pronounce_transcripts
from xenophone.alignment.corpus import AlignedRecording, align_corpus, assign_recording_names
from xenophone.alignment.path_reader import TokenPronunciations
from xenophone.alignment.result import KNOWN, UNKNOWN
from xenophone.corpora.datadir import Utterance
from xenophone.corpora.prepare import load_corpus
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.settings import ReaderSettings
from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError, format_located_message
from xenophone.language.lexicon.coverage import warn_about_unused_sources
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.rebuild.shared import SharedOutputGuard
from xenophone.reporting.alignments import WORD_COLUMNS, iter_word_rows, write_aligned_recording
from xenophone.reporting.results import write_csv
from xenophone.reporting.transcripts import TRANSCRIPT_FORMAT_SUFFIXES

logger = logging.getLogger(__name__)

WORDS_FILE = "words.csv"
WARNINGS_FILE = "doubtful.txt"
NEW_WORDS_FILE = "new_words.csv"
_MAX_LOGGED_WARNINGS = 5  # lines of WARNINGS_FILE that are also shown on the console


class AlignmentDirectory(NamedTuple):
    """The output directory of `xenophone align`, with the settings for writing to it."""

    path: Path  # the output directory
    formats: Sequence[str]  # if empty, eaf for an ELAN transcript and textgrid for any other
    encoding: str  # of the transcripts, whose tiers are copied
    outputs: SharedOutputGuard  # assigns file names, and protects files that the user has edited

    def write_recording(self, recording: AlignedRecording) -> None:
        """Write a recording's alignment in each format.

        Args:
            recording: The result. If it could not be aligned, its earlier files are deleted, unless a user edited them.
        """
        is_elan = recording.transcript.lower().endswith(".eaf")
        for output_format in self.formats or ["eaf" if is_elan else "textgrid"]:
            if recording.seconds:
                write_aligned_recording(
                    self.path / (recording.name + TRANSCRIPT_FORMAT_SUFFIXES[output_format]), recording, self.encoding
                )
            else:
                self.outputs.remove_stale(recording.name + TRANSCRIPT_FORMAT_SUFFIXES[output_format])


def align_to_directory(
    model: Model,
    corpus_path: Path,
    reading: ReaderSettings,
    output: AlignmentDirectory,
    adapt: bool,
    strict: bool,
    sources: PronunciationSources,
) -> None:
    """Align a corpus, and write the files that this module's docstring lists.

    Args:
        model: The model to align with.
        corpus_path: The recordings with their transcripts.
        reading: How to read the corpus.
        output: The output directory and formats.
        adapt: Adapt to each speaker.
        strict: Align every word, and allow no untranscribed speech.
        sources: The given lexicon and table of letters. One that applies to no word gets a warning.

    Raises:
        InputError: If the corpus has no transcripts, or no recording could be aligned.
    """
    utterances, skip_messages = load_corpus(CorpusSource(corpus_path, reading), model.lang.tokenize)
    if not any(utterance.words for utterance in utterances):
        raise InputError(
            format_located_message(corpus_path, None, "it has no transcripts. Add them, or use xenophone transcribe.")
        )
    warn_about_unused_sources(model.lang, sources, (word for utterance in utterances for word in utterance.words or ()))
    names = _assign_names(utterances, corpus_path, output)
    model, entries = pronounce_transcripts(model, [utterance.words or () for utterance in utterances])
    _write_new_words(output.path / NEW_WORDS_FILE, utterances, entries)
    rows: list[Sequence[str]] = []
    scored_warnings: list[tuple[float, str]] = [(-1.0, f"{line} Left out.") for line in skip_messages]
    aligned_count = 0
    for recording in align_corpus(Aligner.build(model, adapt, strict), utterances, entries, names):
        output.write_recording(recording)
        aligned_count += bool(recording.seconds)
        rows += iter_word_rows(recording)
        for utterance, aligned in recording.utterances:
            if warnings := aligned.doubts:
                location = recording.name + f" from {aligned.start:.2f} s" * bool(utterance.recording)
                scored_warnings.append((aligned.score, f"{location}\t{aligned.score:.2f}\t{'; '.join(warnings)}"))
    lines = [line for _, line in sorted(scored_warnings)]
    write_csv(output.path / WORDS_FILE, [WORD_COLUMNS, *rows])
    write_lines(warnings_path := output.path / WARNINGS_FILE, lines)
    excerpt = "".join(f"\n  {line.expandtabs(1)}" for line in lines[:_MAX_LOGGED_WARNINGS])
    if not aligned_count:
        raise InputError(f"No recording could be aligned. See {warnings_path}:{excerpt}")
    logger.info("Aligned %d of %d recordings into %s.", aligned_count, len(set(names.values())), output.path)
    if lines:
        logger.warning("%d to check, listed in %s, worst first:%s", len(lines), warnings_path, excerpt)


def _assign_names(utterances: Sequence[Utterance], corpus_path: Path, output: AlignmentDirectory) -> dict[str, str]:
    """Return each utterance id's output name, which no other recording has in this run or in an earlier one."""
    names = assign_recording_names(utterances, corpus_path)
    suffixes = [TRANSCRIPT_FORMAT_SUFFIXES[output_format] for output_format in output.formats or ("eaf", "textgrid")]
    assigned_names: dict[str, str] = {}
    for utterance in utterances:
        if (name := names[utterance.id]) not in assigned_names:
            transcripts = [utterance.transcript_path] if utterance.transcript_path else []
            assigned_names[name] = output.outputs.assign_name(name, suffixes, utterance.audio.location, transcripts)
    return {utterance_id: assigned_names[name] for utterance_id, name in names.items()}


def _write_new_words(path: Path, utterances: Sequence[Utterance], entries: Mapping[str, TokenPronunciations]) -> None:
    ids_by_word = defaultdict(list)
    for utterance in utterances:
        for word in utterance.words or ():
            if word in entries and entries[word].status != KNOWN:
                ids_by_word[word].append(utterance.id)
    rows = [
        (word, len(ids), entries[word].status, " ".join(entries[word].variants[0].phones), " ".join(dict.fromkeys(ids)))
        for word, ids in sorted(ids_by_word.items(), key=lambda item: (-len(item[1]), item[0]))
    ]
    write_csv(path, [("word", "count", "status", "phones", "utterances"), *rows])
    if rows:
        unknown_count = sum(entries[word].status == UNKNOWN for word in ids_by_word)
        logger.info(
            "%s: %d words with a G2P pronunciation, %d with none.", path, len(rows) - unknown_count, unknown_count
        )
