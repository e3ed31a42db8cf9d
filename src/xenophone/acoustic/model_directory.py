"""A complete model: acoustic model, lexicon, default language model and search weights, as a directory or one file.

    model.json              the format's version, the settings, and each other file's checksum or number of lines
    acoustic.npz            the acoustic model
    timing.npz              a second one for the aligner, if there is one
    lexicon.tsv, lang.json  as in a lang directory; you may correct, add and remove lines
    words.npz               the word sequences that the model recognises, as a weighted word graph
    trained_on.tsv          of a neural model: the sets and languages that it trained on, and checksums of speakers
    speech_detector.npz     of a retrained neural model: distinguishes speech from music and other non-speech audio
    ngram_counts.npz        of a dictation model: trigram counts, to which the next port adds; you may delete it
    reading.json            the options with which port read its corpus; you may delete it
    others                  rules and class members

In model.json you may edit lm_weight, word_penalty, phone_weight (lm_weight in a loop of phones), the threshold reject,
beam (a factor on the search's) and tolerance (a factor on the acoustic loss at which confidence is one half). The
directory can be moved. A file that is damaged or from another model is rejected, and so is a newer format than 2.
"""

import json
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any, Self

import numpy as np

from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.speech_detector import DETECTOR_FILE
from xenophone.acoustic.storage import (
    FORMAT_VERSION,
    pack_acoustic,
    read_acoustic,
    unpack_acoustic,
    validate_format_version,
)
from xenophone.acoustic.training_record import TRAINING_RECORD_FILE
from xenophone.files.archive import add_key_prefix, open_array_archive, pack_arrays, select_by_prefix, write_arrays
from xenophone.files.atomic import remove_output, write_bytes, write_text
from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.text import read_bytes, read_text
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import LEXICON_FILE, SETTINGS_FILE, Lang, Pronouncer
from xenophone.language.pruning import prune_lexicon
from xenophone.language.trigram_counts import SENTENCES_FILE, TRAINING_TEXT_FILES, TrigramCounts, parse_sentence_rows
from xenophone.language.wordgraph import WordGraph, build_word_graph, is_tag, read_word_graph, write_word_graph
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.symbols import is_subword, strip_language_tag, strip_tone
from xenophone.rebuild.guard import guard_output
from xenophone.rebuild.merging import find_edited_words, is_edited_and_complete

SUMMARY_FILE = "model.json"
ACOUSTIC_FILE = "acoustic.npz"
TIMING_FILE = "timing.npz"
WORD_GRAPH_FILE = "words.npz"
EMPTY_WORD_GRAPH = build_word_graph([], [], [], [], [], [0.0])  # of a model without a language, which decodes phones
DEFAULT_REJECTION_THRESHOLD = 0.5  # minimum confidence of a result under a word list or grammar
READING_FILE = "reading.json"
TEMPLATE_FILE = "template.npz"  # of a model with word classes, as are the next two
CLASSES_DIRECTORY = "classes"
OVERRIDES_FILE = "overrides.txt"
_OPTIONAL_FILES = (*TRAINING_TEXT_FILES, READING_FILE)  # only a later port reads them
_LAST_ENTRY_KEY = "last_entry_checksum"  # in model.json
_GRAPH_ARRAY_KEYS = ("source", "target", "word", "cost", "final")
_CORE_FILES = (ACOUSTIC_FILE, WORD_GRAPH_FILE, SETTINGS_FILE, LEXICON_FILE)
_FORMAT_1_FILES = ("rules.txt", "template.npz", "overrides.txt", "classes/*.txt")


@dataclass(frozen=True)
class SearchWeights:
    """A model's default search weights. The field names are keys of model.json.

    Paths are ranked by the sum of acoustic scores / lm_weight + log P(words) - word_penalty for each word.

    Attributes:
        lm_weight: Weight of the language model relative to the acoustic scores.
        word_penalty: Cost of each word.
        tolerance: Factor on the acoustic loss at which a result's confidence is one half.
        phone_weight: Replaces lm_weight in a phone loop, for scores that are log probabilities.
        beam: Factor on the search beam, for a scorer whose scores are sharply peaked.
    """

    lm_weight: float = 20.0
    word_penalty: float = 0.5
    tolerance: float = 1.9
    phone_weight: float = 0.6
    beam: float = 1.0


@dataclass(frozen=True)
class Model:
    """Everything that recognition needs.

    Attributes:
        acoustic: The acoustic model.
        lang: The lexicon, and the sources of further pronunciations.
        words: The word graph that is decoded unless the caller gives another.
        weights: Default search weights.
        reject: Minimum confidence of a result, from 0 to 1, or None if none was set.
        timing: The aligner's acoustic model, if `acoustic` gives imprecise phone boundaries.
        files: Additional files that are saved and exported with the model, such as class members, by relative path.
        is_graph_replaced: Whether `lang` and `files` still hold an earlier graph's words, which saving omits.
    """

    acoustic: AcousticModel
    lang: Lang
    words: WordGraph = EMPTY_WORD_GRAPH
    weights: SearchWeights = field(default_factory=SearchWeights)
    reject: float | None = None
    timing: AcousticModel | None = None
    files: Mapping[str, bytes] = field(default_factory=dict)
    is_graph_replaced: bool = False

    def replace_word_graph(self, words: WordGraph, is_grammar: bool = False) -> Self:
        """Replace the word graph.

        Args:
            words: The new word graph.
            is_grammar: Whether words comes from a grammar. An acyclic graph, such as a word list, is treated as one.

        Returns:
            The model with words. Under a grammar it retains its rejection threshold, or gets
            DEFAULT_REJECTION_THRESHOLD; otherwise it has none.
        """
        needs_threshold = is_grammar or (bool(words.words) and is_acyclic(words))
        model = replace(
            self, words=words, reject=(self.reject or DEFAULT_REJECTION_THRESHOLD) if needs_threshold else None
        )
        if words is self.words or not self.words.words:
            return model
        files = {name: content for name, content in self.files.items() if name != READING_FILE}
        return replace(model, files=files, is_graph_replaced=True)

    def select_acoustic_files(self) -> dict[str, bytes]:
        """Return those of `files` that belong to the acoustic model, and so remain valid in another language."""
        return {name: content for name, content in self.files.items() if name in (TRAINING_RECORD_FILE, DETECTOR_FILE)}

    def strip_training_text(self) -> Self:
        """Return the model as it is saved or exported, which recognises the same words.

        Sentences become trigram counts. If a word list, grammar or n-gram has replaced the model's word graph, the
        earlier graph's counts, class members, subword units and words are dropped; see `prune_lexicon`.
        """
        has_unused_subwords = any(map(is_subword, self.lang.lexicon)) and not any(map(is_subword, self.words.words))
        is_text_unused = self.is_graph_replaced or has_unused_subwords
        if not is_text_unused and SENTENCES_FILE not in self.files:
            return self
        counts, pronouncer = TrigramCounts.from_files(self.files), Pronouncer(self.lang)
        counts.add_sentences(pronouncer.normalise_sentence(sentence) for _, sentence in parse_sentence_rows(self.files))
        if not is_text_unused:
            return replace(self, files=counts.replace_in_files(self.files))
        lang = prune_lexicon(self.lang, self.words.words, set(map(strip_language_tag, counts.get_vocabulary())))
        files = drop_class_files(self.files) if self.is_graph_replaced else self.files
        files = {name: content for name, content in files.items() if name not in TRAINING_TEXT_FILES}
        return replace(self, lang=lang, files=files, is_graph_replaced=False)

    def extend_phone_set(self, phones: Iterable[str]) -> Self:
        """Extend the acoustic and timing models to further phones; see `AcousticModel.extend_phone_set`.

        Args:
            phones: IPA phones that are needed.

        Returns:
            The extended model.
        """
        requested_phones = set(phones)
        timing = self.timing and self.timing.extend_phone_set(requested_phones)
        return replace(self, acoustic=self.acoustic.extend_phone_set(requested_phones), timing=timing)

    def pronounce_words(self, words: Iterable[str]) -> tuple[Self, dict[str, list[Pronunciation]]]:
        """Look up or generate pronunciations, and extend the model to their phones.

        Args:
            words: Words and grammar tags. A tag gets one empty pronunciation.

        Returns:
            The extended model, and the pronunciations of each word.

        Raises:
            InputError: If a pronunciation needs a phone that is missing from the model.
        """
        words = list(words)
        entries = self.lang.pronounce(word for word in words if not is_tag(word))
        model = self.extend_phone_set(phone for variants in entries.values() for v in variants for phone in v.phones)
        validate_phones(entries, model.acoustic, self.lang)
        return model, entries | {word: [Pronunciation(())] for word in words if is_tag(word)}

    def save(self, model_directory: Path) -> None:
        """Write the model to a directory, without its training text; see `strip_training_text`.

        Args:
            model_directory: Output directory.

        Raises:
            InputError: If writing would overwrite files that xenophone did not write.
        """
        with guard_output(model_directory):
            self.strip_training_text()._write_directory(model_directory)

    def export(self, path: Path) -> None:
        """Write the model as one quantised file, without its training text or its corpus's reading options.

        Args:
            path: Output file.

        Raises:
            InputError: If writing would overwrite a file that xenophone did not write.
        """
        model = self.strip_training_text()
        # The entries of a lexicon are in the order of the text that they came from.
        lexicon, origins = dict(sorted(model.lang.lexicon.items())), dict(sorted(model.lang.origins.items()))
        files = {name: content for name, content in model.files.items() if name != READING_FILE}
        with guard_output(path):
            replace(model, lang=replace(model.lang, lexicon=lexicon, origins=origins), files=files)._write_export(path)

    def _write_directory(self, model_directory: Path) -> None:
        acoustic_models = {ACOUSTIC_FILE: self.acoustic} | ({TIMING_FILE: self.timing} if self.timing else {})
        files = {name: pack_arrays(*pack_acoustic(model)) for name, model in acoustic_models.items()} | dict(self.files)
        for name in sorted(_list_stored_files(model_directory).difference(files, _CORE_FILES)):
            remove_output(model_directory / name)  # whichever writer made it: it may hold another model's text
        for name, content in files.items():
            write_bytes(model_directory / name, content)
        self.lang.save(model_directory)
        write_word_graph(model_directory / WORD_GRAPH_FILE, self.words)
        # From the files on disk, because the guard may have retained or merged a user's edits.
        names = [*files, WORD_GRAPH_FILE, SETTINGS_FILE, LEXICON_FILE]
        check_values = {name: _compute_check_value(name, read_bytes(model_directory / name)) for name in names}
        summary = {
            "format_version": FORMAT_VERSION,
            **asdict(self.weights),
            "reject": self.reject,
            "files": check_values,
        }
        summary[_LAST_ENTRY_KEY] = _compute_last_line_checksum(read_bytes(model_directory / LEXICON_FILE))
        write_text(model_directory / SUMMARY_FILE, json.dumps(summary, indent=2, ensure_ascii=False) + "\n")

    def _write_export(self, path: Path) -> None:
        acoustic = self.acoustic
        quantised_model = replace(
            acoustic,
            scorer=acoustic.scorer.to_export_form(),
            unadapted=acoustic.unadapted and acoustic.unadapted.to_export_form(),
        )
        header, arrays = pack_acoustic(quantised_model)
        if self.timing:
            header["timing"], timing_arrays = pack_acoustic(self.timing, "timing.")
            arrays |= timing_arrays
        arrays |= add_key_prefix("words", {name: getattr(self.words, name) for name in _GRAPH_ARRAY_KEYS})
        arrays |= add_key_prefix(
            "files", {name: np.frombuffer(content, np.uint8) for name, content in self.files.items()}
        )
        header |= {"lang": self.lang.pack(), "words": self.words.words, "weights": asdict(self.weights)}
        write_arrays(path, header | {"reject": self.reject}, arrays, compress=True)

    @classmethod
    def load(cls, model_path: Path) -> Self:
        """Read a model.

        Args:
            model_path: A model directory, or a file that `export` wrote.

        Returns:
            The model.

        Raises:
            InputError: If a file is missing, damaged, from another model or from a newer release.
        """
        if model_path.is_file():
            return cls._from_export(model_path)
        weights, reject, check_values = _read_summary(model_path)
        if check_values is None:
            names = [
                path.relative_to(model_path).as_posix() for name in _FORMAT_1_FILES for path in model_path.glob(name)
            ]
            files = {name: read_bytes(model_path / name) for name in sorted(names)}
        else:
            files = {
                name: _read_validated_file(model_path, name, check_value)
                for name, check_value in check_values.items()
                if name not in _OPTIONAL_FILES or (model_path / name).exists()
            }
        return cls(
            read_acoustic(model_path / ACOUSTIC_FILE),
            _load_lang(model_path),
            read_word_graph(model_path / WORD_GRAPH_FILE),
            weights,
            reject,
            read_acoustic(model_path / TIMING_FILE) if TIMING_FILE in files else None,
            {name: content for name, content in files.items() if name not in (*_CORE_FILES, TIMING_FILE)},
        )

    @classmethod
    def _from_export(cls, path: Path) -> Self:
        with open_array_archive(path) as (header, arrays):
            return cls(
                unpack_acoustic(path, header, arrays),
                Lang.unpack(header["lang"]),
                build_word_graph(header["words"], **select_by_prefix("words", arrays)),
                SearchWeights(**header["weights"]),
                _parse_threshold(header),
                unpack_acoustic(path, header["timing"], arrays, "timing.") if "timing" in header else None,
                {
                    _validate_relative_path(name): content.tobytes()
                    for name, content in select_by_prefix("files", arrays).items()
                },
            )


def drop_class_files(files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Remove the files from which a word graph with classes is built.

    Args:
        files: A model's additional files, by relative path.

    Returns:
        The other files.
    """
    class_names = TEMPLATE_FILE, CLASSES_DIRECTORY, OVERRIDES_FILE
    return {name: content for name, content in files.items() if name.split("/")[0] not in class_names}


def is_acyclic(words: WordGraph) -> bool:
    """Test a word graph for cycles, by repeatedly dropping the arcs whose source has no incoming arc.

    Args:
        words: The word graph.

    Returns:
        True if it has no cycle, as with a word list.
    """
    source, target = words.source, words.target
    while len(source) and not (keep_mask := np.isin(source, target)).all():
        source, target = source[keep_mask], target[keep_mask]
    return not len(source)


def _load_lang(model_directory: Path) -> Lang:
    """Read a model's lang. The entries that the user edited get an origin, so that G2P never replaces them."""
    lang = Lang.load(model_directory)
    edited_keys = sorted(map(lang.get_key, find_edited_words(model_directory / LEXICON_FILE)))
    origins = {key: LEXICON_FILE for key in edited_keys if key in lang.lexicon and not is_subword(key)}
    return replace(lang, origins=origins | lang.origins) if origins else lang


def _list_stored_files(model_directory: Path) -> set[str]:
    """Return the names in the file list of the model in a directory; none if there is no readable model.json."""
    with suppress(InputError):
        return set(_read_summary(model_directory)[2] or ())
    return set()


def _read_summary(model_directory: Path) -> tuple[SearchWeights, float | None, dict[str, int] | None]:
    """Return the search weights, the rejection threshold, and each file's check value (None in format 1)."""
    if not (path := model_directory / SUMMARY_FILE).is_file():
        raise InputError(
            format_located_message(
                model_directory, None, f"not a model: it has no {SUMMARY_FILE}. Name a directory such as exp/tri."
            )
        )
    try:
        summary = json.loads(read_text(path))
        validate_format_version(path, summary)
        values = {name: float(summary.get(name, default)) for name, default in asdict(SearchWeights()).items()}
        weights, reject = SearchWeights(**values), _parse_threshold(summary)
        if not all(abs(value) < 1000 and (value > 0 or name == "word_penalty") for name, value in values.items()):
            raise ValueError
        has_file_list = summary["format_version"] > 1
        return (
            weights,
            reject,
            {_validate_relative_path(name): int(check_value) for name, check_value in summary["files"].items()}
            if has_file_list
            else None,
        )
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        message = (
            "expected JSON with format_version, a positive lm_weight, a word_penalty, the list of files, and perhaps "
            "a reject from 0 to 1. Correct the file."
        )
        raise InputError(format_located_message(path, getattr(error, "lineno", None), message)) from None


def _parse_threshold(header: Mapping[str, Any]) -> float | None:
    """Return the stored rejection threshold, or None if none was set, for which format 1 wrote 0."""
    if (reject := header.get("reject")) is None or (header["format_version"] == 1 and not reject):
        return None
    if not 0 <= float(reject) <= 1:
        raise ValueError
    return float(reject)


def _validate_relative_path(name: str) -> str:
    """Return name, or raise ValueError if saving a file of that name would write outside the model directory."""
    if (path := PurePosixPath(name.replace("\\", "/"))).is_absolute() or ".." in path.parts or ":" in name:
        raise ValueError
    return name


def _compute_check_value(name: str, content: bytes) -> int:
    """Return the CRC-32 of an array file, or the line count of a text file, which users may edit and extend."""
    return zlib.crc32(content) if name.endswith(".npz") else content.count(b"\n")


def _compute_last_line_checksum(content: bytes) -> int:
    return zlib.crc32(content.rstrip().rpartition(b"\n")[2])


def _has_last_entry(directory: Path, name: str, content: bytes) -> bool:
    """Return whether the file is the lexicon, and `content` includes the line that it ended with when saved."""
    expected_checksum = json.loads(read_text(directory / SUMMARY_FILE)).get(_LAST_ENTRY_KEY)
    return name == LEXICON_FILE and expected_checksum in map(_compute_last_line_checksum, content.splitlines())


def _read_validated_file(model_directory: Path, name: str, expected: int) -> bytes:
    """Return a file's content, or raise InputError if it contradicts the expected check value in model.json."""
    actual = _compute_check_value(name, content := read_bytes(model_directory / name))
    if name.endswith(".npz") and actual != expected:
        message = "the file is truncated, damaged or from another model. Copy it again, or rerun its step."
        raise InputError(format_located_message(model_directory / name, None, message))
    # Truncated JSON fails to parse, and a lexicon that still has its last line was edited and not truncated.
    if (
        actual < expected
        and name not in (*_OPTIONAL_FILES, SETTINGS_FILE)
        and not _has_last_entry(model_directory, name, content)
        and not is_edited_and_complete(model_directory / name, content)
    ):
        message = (
            f"the file is truncated: it has {actual} of its {expected} lines. Copy it again. "
            f"If you removed lines on purpose, write {actual} after its name in {SUMMARY_FILE}."
        )
        raise InputError(format_located_message(model_directory / name, None, message))
    return content


def validate_phones(entries: Mapping[str, Sequence[Pronunciation]], model: AcousticModel, lang: Lang) -> None:
    """Check that a model supports every phone of some pronunciations, if necessary without its tone.

    Args:
        entries: Pronunciations by word.
        model: The acoustic model.
        lang: Gives the origin of each entry, for the messages.

    Raises:
        InputError: With each word and missing phone, and the nearest phones of the model.
    """
    problems = []
    for word, variants in entries.items():
        missing_phones = {phone for variant in variants for phone in variant.phones} - model.lexicon_phones
        for phone in sorted(phone for phone in missing_phones if strip_tone(phone) not in model.lexicon_phones):
            nearest_names = ", ".join(other for other, _ in find_nearest_phones(phone, model.lexicon_phones, 2))
            problems.append(
                f"{lang.get_origin(word)}: {quote_text(word)} uses the phone {phone}, which is not in the model.\n"
                f"Nearest: {nearest_names}. Run steps/map_phones.py to map such phones, or edit the entry."
            )
    raise_problems(problems)
