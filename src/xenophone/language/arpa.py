"""ARPA files, plain or gzipped.

Any order is read. An n-gram or back-off of -99 or -inf gets no arc, a pruned history gets its backed-off probability,
and <unk> is scored but never recognised. Fewer entries than declared give a warning. More entries, a repeated n-gram, a
word with no unigram, a positive log probability and a missing end line, <s> or </s> are errors. Convert IRSTLM's iARPA
or qARPA with its compile-lm --text=yes. As in Kaldi, the search may back off even where a longer n-gram exists.
"""

import gzip
import io
import logging
import re
import zlib
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xenophone.arrays import Floats, Ints
from xenophone.files.atomic import replace_file
from xenophone.files.errors import InputError, format_located_message, quote_text
from xenophone.files.text import decode_text, read_bytes
from xenophone.language.ngram import LOG10_ZERO, SENTENCE_END, SENTENCE_START, NGram, find_keys, join_levels
from xenophone.phonetics.user_tables import validate_file_type
from xenophone.rebuild.guard import guard_output

# Limit: bytes of an ARPA file, which hold about 25 million n-grams.
MAX_ARPA_BYTES = 1 << 30
_BLOCK_BYTES = 1 << 20
_COUNT_PATTERN = re.compile(r"ngram\s+(\d{1,4})\s*=\s*(\d{1,12})", re.IGNORECASE)
_FIELD_PATTERN = re.compile(r"[^ \t]+")  # toolkits split at ASCII whitespace only, so a word may contain other spaces
_OTHER_FORMATS = {b"iARPA": "IRSTLM's intermediate iARPA", b"qARPA": "IRSTLM's quantised qARPA"}
_ROUNDING_TOLERANCE = 1e-3  # some writers round a log probability of 0 upwards

logger = logging.getLogger(__name__)
NumberedLines = Iterator[tuple[int, str]]


@dataclass
class _ArpaSection:
    """The n-grams of one order, in file order."""

    words: Ints  # (entries, order)
    log10: Floats  # (entries,) NaN for a history that the file omits
    backoff: Floats  # (entries,) log10
    line_numbers: Ints  # (entries,) 0 for a history that the file omits

    def add_histories(self, words: Ints) -> None:
        """Append the n-grams in `words`, shape (count, order), with a NaN probability and a back-off weight of 0."""
        self.words = np.concatenate([self.words, words])
        self.log10 = np.append(self.log10, np.full(len(words), np.nan))
        self.backoff = np.append(self.backoff, np.zeros(len(words)))
        self.line_numbers = np.append(self.line_numbers, np.zeros(len(words), int))


def _read_content(path: Path) -> bytes:
    """Return the bytes of `path`, decompressed if gzipped. Raise InputError beyond MAX_ARPA_BYTES."""
    size_error = InputError(
        format_located_message(path, None, f"over the limit of {MAX_ARPA_BYTES >> 20} MiB of text. Prune it.")
    )
    if path.is_file() and path.stat().st_size > MAX_ARPA_BYTES:
        raise size_error
    if not (data := read_bytes(path)).startswith(b"\x1f\x8b"):
        return data
    compressed, blocks = io.BytesIO(data), list[bytes]()
    try:
        with gzip.GzipFile(fileobj=compressed) as file:
            while block := file.read(_BLOCK_BYTES):
                blocks.append(block)
                # The last four bytes declare the size, maybe wrongly. No n-gram compresses by a factor of 100.
                size = max(len(blocks) * _BLOCK_BYTES, int.from_bytes(data[-4:], "little") * (len(blocks) > 16))
                if size > MAX_ARPA_BYTES or len(blocks) > 16 + 100 * compressed.tell() / _BLOCK_BYTES:
                    raise size_error
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(format_located_message(path, None, f"damaged gzip file ({error}). Copy it again.")) from None
    return b"".join(blocks)


def _iter_lines(text: str) -> Iterator[str]:
    """Yield the lines of `text`, splitting one block at a time to bound memory use."""
    block_start = 0
    while (block_end := text.find("\n", block_start + _BLOCK_BYTES)) >= 0:
        yield from text[block_start:block_end].split("\n")
        block_start = block_end + 1
    yield from text[block_start:].split("\n")


def _build_truncation_error(path: Path) -> InputError:
    return InputError(
        format_located_message(path, None, "the file stops before \\end\\. It was cut off: copy it again.")
    )


def _read_header(path: Path, lines: NumberedLines) -> tuple[dict[int, int], tuple[int, str]]:
    """Return the declared n-gram count of each order, and the numbered line after the counts."""
    if not any(line.strip().lower() == "\\data\\" for _, line in lines):
        raise InputError(
            format_located_message(path, None, "no \\data\\ line. Give a language model in ARPA text format.")
        )
    counts: dict[int, int] = {}
    for line_number, line in lines:
        if match := _COUNT_PATTERN.fullmatch(line.strip()):
            counts[int(match[1])] = int(match[2])
        elif line.strip():
            return counts, (line_number, line.strip())
    raise _build_truncation_error(path)


def _read_section(
    path: Path, lines: NumberedLines, order: int, word_indices: dict[str, int]
) -> tuple[_ArpaSection, tuple[int, str]]:
    """Return the n-grams of `order` and the numbered heading after them. Unigrams are added to `word_indices`."""
    words, log10, backoff, line_numbers = array("i"), array("f"), array("f"), array("i")
    get_word_index = (
        word_indices.__getitem__ if order > 1 else lambda word: word_indices.setdefault(word, len(word_indices))
    )
    for line_number, line in lines:
        if not (fields := line.split() if line.isascii() else _FIELD_PATTERN.findall(line)):
            continue
        try:
            if len(fields) not in (order + 1, order + 2):
                raise ValueError
            log10.append(float(fields[0]))
            backoff.append(float(fields.pop()) if len(fields) > order + 1 else 0.0)
            words.extend(map(get_word_index, fields[1:]))
            line_numbers.append(line_number)
        except ValueError:
            if fields[0].startswith("\\"):
                break
            expected_format = f"a log10 probability, {order} word(s) and an optional back-off weight"
            message = f"expected {expected_format}, not {quote_text(line.strip()[:80])}. Correct the line."
            raise InputError(format_located_message(path, line_number, message)) from None
        except KeyError as error:
            message = f"{quote_text(error.args[0])} has no unigram. Add one, or delete this line."
            raise InputError(format_located_message(path, line_number, message)) from None
    else:
        raise _build_truncation_error(path)
    entries = _ArpaSection(
        np.asarray(words).reshape(-1, order),
        np.maximum(np.asarray(log10), LOG10_ZERO),
        np.maximum(np.asarray(backoff), LOG10_ZERO),
        np.asarray(line_numbers),
    )
    if (invalid_mask := ~((entries.log10 <= _ROUNDING_TOLERANCE) & np.isfinite(entries.backoff))).any():
        message = "a log10 probability must be 0 or less, and a back-off weight finite. Correct the line."
        raise InputError(format_located_message(path, int(entries.line_numbers[invalid_mask][0]), message))
    return entries, (line_number, line.strip())


def _read_sections(path: Path, lines: NumberedLines) -> tuple[list[str], list[_ArpaSection]]:
    """Return the vocabulary and the n-grams of each order, validated against the header's counts."""
    counts, (line_number, heading) = _read_header(path, lines)
    word_indices: dict[str, int] = {}
    sections: list[_ArpaSection] = []
    while heading.lower() != "\\end\\":
        order = len(sections) + 1
        if heading.lower() != f"\\{order}-grams:":
            message = f"expected \\{order}-grams: or \\end\\, not {quote_text(heading[:80])}. Correct the line."
            raise InputError(format_located_message(path, line_number, message))
        entries, next_heading = _read_section(path, lines, order, word_indices)
        actual_count, declared_count = len(entries.log10), counts.pop(order, 0)
        mismatch_message = format_located_message(
            path, line_number, f"{actual_count} {order}-grams, but the header declares {declared_count}."
        )
        if actual_count > declared_count:
            raise InputError(f"{mismatch_message} If you added some, write ngram {order}={actual_count} there.")
        if actual_count < declared_count:
            logger.warning(mismatch_message)
        sections.append(entries)
        line_number, heading = next_heading
    if missing_orders := [order for order, count in counts.items() if count]:
        message = f"the declared {missing_orders[0]}-grams are absent. Copy the file again, or correct its header."
        raise InputError(format_located_message(path, line_number, message))
    return list(word_indices), sections


def _build_ngram(path: Path, words: list[str], sections: list[_ArpaSection]) -> NGram:
    """Build the trie. A history that the file omits gets its backed-off probability."""
    levels: list[tuple[Ints, Floats, Floats]] = []
    while len(levels) < len(sections):
        entries = sections[len(levels)]
        keys = np.concatenate([[-1], *(level[0] for level in levels)], dtype=np.int64)
        parents, history_mask = np.zeros(len(entries.words), np.int64), np.ones(len(entries.words), bool)
        for column in entries.words.T[:-1]:
            node_indices, found_mask = find_keys(keys, parents * len(words) + column)
            parents, history_mask = node_indices.astype(np.int64), history_mask & found_mask
        if not history_mask.all():
            # Pruning can drop the history of a retained n-gram: add it, and rebuild the previous order.
            levels.pop()
            sections[len(levels)].add_histories(np.unique(entries.words[~history_mask, :-1], axis=0))
            continue
        keys = parents * len(words) + entries.words[:, -1]
        sort_order = np.argsort(keys, kind="stable")
        if len(duplicate_indices := np.flatnonzero(np.diff(keys[sort_order]) == 0)):
            first_line, second_line = entries.line_numbers[
                sort_order[duplicate_indices[0] : duplicate_indices[0] + 2]
            ].tolist()
            raise InputError(
                format_located_message(
                    path, second_line, f"repeats the n-gram of line {first_line}. Delete one of them."
                )
            )
        levels.append((keys[sort_order], entries.log10[sort_order], entries.backoff[sort_order]))
    ngram = join_levels(words, levels)
    for level in ngram.levels:
        if len(added_nodes := level.start + np.flatnonzero(np.isnan(ngram.log10[level]))):
            histories, last_words = np.divmod(ngram.keys[added_nodes], len(words))
            backoff_nodes, backoff_weights = ngram.back_off(histories)
            ngram.log10[added_nodes] = backoff_weights + ngram.follow(backoff_nodes, last_words)[1]
    return ngram


def read_arpa(path: Path, encoding: str = "utf-8") -> NGram:
    """Read an n-gram model from an ARPA file.

    Args:
        path: The file, plain or gzipped.
        encoding: The character encoding of its text.

    Returns:
        The model.

    Raises:
        InputError: If the file is unreadable, malformed, in another format or larger than MAX_ARPA_BYTES.
    """
    data = _read_content(path)
    if format_match := re.match(rb"\s*([iq]ARPA|Q?blmt|mmap lm|Trie Language Model)", data):
        message = (
            f"this is {_OTHER_FORMATS.get(format_match[1], 'a binary model')}, not ARPA. Write it out as ARPA text"
        )
        raise InputError(
            format_located_message(path, None, f"{message}, which IRSTLM does with compile-lm --text=yes.")
        )
    text = decode_text(data, path, encoding)
    del data
    validate_file_type(text, path, "an ARPA n-gram")
    words, sections = _read_sections(path, enumerate(_iter_lines(text), 1))
    if missing_tags := {SENTENCE_START, SENTENCE_END} - {word.lower() for word in words}:
        message = f"no unigram for {' or '.join(sorted(missing_tags))}. Estimate the model with sentence tags."
        raise InputError(format_located_message(path, None, message))
    return _build_ngram(path, words, sections)


def _iter_arpa_blocks(ngram: NGram) -> Iterator[str]:
    """Yield the ARPA text of `ngram`, at most 50,000 n-grams at a time."""
    yield "\\data\\\n"
    yield from (f"ngram {n}={level.stop - level.start}\n" for n, level in enumerate(ngram.levels, 1))
    spellings = np.array(ngram.words, object)
    for order, level in enumerate(ngram.levels, 1):
        yield f"\n\\{order}-grams:\n"
        for block_start in range(level.start, level.stop, 50_000):
            block = slice(block_start, min(block_start + 50_000, level.stop))
            nodes, columns = np.arange(block.start, block.stop), []
            for _ in range(order):
                nodes, words = np.divmod(ngram.keys[nodes], len(spellings))
                columns.append(spellings[words].tolist())
            grams = map(" ".join, zip(*columns[::-1], strict=True))
            yield "".join(
                f"{log10:.7g}\t{gram}\t{backoff:.7g}\n" if backoff else f"{log10:.7g}\t{gram}\n"
                for log10, gram, backoff in zip(
                    ngram.log10[block].tolist(), grams, ngram.backoff[block].tolist(), strict=True
                )
            )
    yield "\n\\end\\\n"


def write_arpa(path: Path, ngram: NGram) -> None:
    """Write an n-gram model as an ARPA file.

    Args:
        path: The output file, which is gzipped if its name ends in .gz.
        ngram: The model.
    """
    with guard_output(path), replace_file(path) as temporary_path, temporary_path.open("wb") as file:
        is_gzipped = path.suffix == ".gz"
        with gzip.GzipFile("", "wb", 4, file, mtime=0) if is_gzipped else file as output:
            output.writelines(block.encode() for block in _iter_arpa_blocks(ngram))
