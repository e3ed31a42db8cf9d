"""Writes one language's training and test sets with features and SNRs, and a grammar for each test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.evaluation_settings import EvaluationSettings
from xenophone.corpora.feature_store import make_features
from xenophone.corpora.prepare import prepare_corpus
from xenophone.corpora.presets import CorpusSource
from xenophone.corpora.readers.speechdat import read_database_text
from xenophone.corpora.settings import SelectionSettings
from xenophone.corpora.shards import load_speech
from xenophone.corpora.snr import write_utt2snr
from xenophone.corpora.source_overrides import override_reader_settings
from xenophone.corpora.tools import subset_data_dir
from xenophone.features.cepstral.mfcc import read_frontend
from xenophone.files.atomic import write_lines, write_text
from xenophone.files.errors import InputError
from xenophone.phonetics.spelling import normalise_text
from xenophone.phonetics.symbols import UNKNOWN_WORD, is_non_speech_token

_LEXICON_PATTERN = "[Ll][Ee][Xx][Ii][Cc][Oo][Nn].[Tt][Bb][Ll]"


def prepare_evaluation_sets(
    train_corpora: Sequence[CorpusSource],
    test_corpora: Mapping[str, CorpusSource],
    work_directory: Path,
    language: str,
    settings: EvaluationSettings,
    encoding: str = "",
) -> None:
    """Write data/LANGUAGE_*, grammars/LANGUAGE and, of a SpeechDat database, lang/LANGUAGE.tbl.

    Args:
        train_corpora: The corpora to train on.
        test_corpora: The corpora that are one test each, by the name of the test's data directory.
        work_directory: The parent of data, grammars and lang.
        language: The language's code, which prefixes the sets' names.
        settings: The sizes of the sets, and the tests of a SpeechDat database.
        encoding: The character set of a SpeechDat database's lexicon and prompts; by default, its language's.

    Raises:
        InputError: If there is no corpus, or settings.tests and settings.kinds differ in length.
    """
    if not train_corpora and not test_corpora:
        raise InputError(f"{language} has no speech at all. Give it a training corpus or a test corpus.")
    if len(settings.tests) != len(settings.kinds):
        raise InputError(f"tests has {len(settings.tests)} values and kinds {len(settings.kinds)}. Give one for each.")
    writer = _SetWriter(train_corpora, work_directory, language, settings, encoding)
    holds_out = settings.hold_out and not test_corpora
    if train_corpora:
        writer.write_training_set(holds_out)
    for name, corpus in test_corpora.items():
        writer.write_set(name, override_reader_settings([corpus], part="test", split=False), SelectionSettings())
        writer.write_grammar(name)
    test_names = writer.write_held_out_tests() if holds_out else test_corpora
    write_lines(work_directory / "grammars" / language / "tests", test_names)


@dataclass
class _SetWriter:
    """Writes the data directories and grammars of one language."""

    train_corpora: Sequence[CorpusSource]
    work_directory: Path
    language: str
    settings: EvaluationSettings
    encoding: str

    def __post_init__(self) -> None:
        self.data_root = self.work_directory / "data"
        self.frontend = replace(read_frontend("default"), rate=self.settings.rate)

    def write_set(self, name: str, corpora: Sequence[CorpusSource], selection: SelectionSettings) -> Path:
        directory = self.data_root / name
        prepare_corpus(corpora, directory, selection)
        make_features([directory], self.frontend)
        write_utt2snr(directory, directory / "utt2snr")
        return directory

    def write_training_set(self, holds_out: bool) -> None:
        corpora = override_reader_settings(self.train_corpora, part="train", split=holds_out)
        selection = SelectionSettings(max_speakers=self.settings.max_speakers, minutes=self.settings.minutes)
        directory = self.write_set(f"{self.language}_train", corpora, selection)
        if (directory / "utt2kind").is_file() and (lexicon := self.read_database_file(_LEXICON_PATTERN)):
            write_text(self.work_directory / "lang" / f"{self.language}.tbl", lexicon)
        if percent := self.settings.confusion_percent:
            minutes = load_speech(directory).frame_counts.sum() * self.frontend.frame_shift_ms / 60_000 * percent / 100
            subset_directory = self.data_root / f"{self.language}_confusion"
            subset_data_dir(directory, subset_directory, SelectionSettings(minutes=float(f"{minutes:.4g}")))
            make_features([subset_directory], self.frontend)

    def write_held_out_tests(self) -> list[str]:
        """Return the tests' names. A SpeechDat test's grammar also contains the training items of its corpus codes."""
        corpora, settings = override_reader_settings(self.train_corpora, part="test"), self.settings
        held_out = self.write_set(f"{self.language}_test", corpora, SelectionSettings(minutes=settings.test_minutes))
        if not (held_out / "utt2kind").is_file():
            self.write_grammar(held_out.name)
            return [held_out.name]
        training_utterances, names = read_data_dir(self.data_root / f"{self.language}_train"), []
        for test, codes in zip(settings.tests, settings.kinds, strict=True):
            names.append(name := f"{self.language}_{test}")
            subset_data_dir(held_out, self.data_root / name, SelectionSettings(kinds=codes.replace("+", ",")))
            test_codes = {utterance.corpus_code for utterance in read_data_dir(self.data_root / name)}
            phrases = [list(u.words or ()) for u in training_utterances if u.corpus_code in test_codes]
            prompts = self.read_database_file(f"{test}.TXT").splitlines() if settings.prompts else []
            phrases += (normalise_text(prompt, self.language) for prompt in prompts)
            self.write_grammar(name, test in settings.loops, phrases)
        return names

    def write_grammar(self, name: str, is_loop: bool | None = None, extra: Sequence[Sequence[str]] = ()) -> None:
        """Write a test's list or loop. If is_loop is None, it is a loop when some utterance has several words."""
        transcripts = [*(utterance.words or () for utterance in read_data_dir(self.data_root / name)), *extra]
        phrases = [
            [word for word in words if not is_non_speech_token(word) and word != UNKNOWN_WORD] for words in transcripts
        ]
        is_loop = any(len(phrase) > 1 for phrase in phrases) if is_loop is None else is_loop
        lines = {word for phrase in phrases for word in phrase} if is_loop else {" ".join(p) for p in phrases if p}
        suffix = "loop" if is_loop else "words"
        write_lines(self.work_directory / "grammars" / self.language / f"{name}.{suffix}", sorted(lines))

    def read_database_file(self, pattern: str) -> str:
        """Return the text of the first corpus's first file that matches pattern, or "" if there is none."""
        paths = sorted(self.train_corpora[0].path.rglob(pattern))
        return read_database_text(paths[0], self.language[:2].upper(), self.encoding) if paths else ""
