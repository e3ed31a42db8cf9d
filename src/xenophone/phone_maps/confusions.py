"""Phone maps from the confusions of the source model's phone recogniser on a little target speech."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from xenophone.acoustic.model_directory import Model
from xenophone.arrays import Floats, Ints
from xenophone.corpora.shards import Speech
from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.phone_maps.phone_map import PhoneMap
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.symbols import NON_SPEECH, strip_language_tag
from xenophone.recognition.decoder import Decoder

logger = logging.getLogger(__name__)

GAP_COST = 0.7  # the cost of an insertion or deletion; a substitution costs up to 1.2
ITERATION_COUNT = 3  # alignment passes; each re-estimates the substitution costs
MIN_RELATIVE_COUNT = 0.25  # of the highest count, for a weighted alternative


@dataclass(frozen=True)
class ConfusionMatrix:
    """Counts of aligned target and source phones.

    Attributes:
        target_phones: The reference phones, one per row.
        source_phones: The recognised phones, one per column.
        counts: Shape (target_count, source_count).
    """

    target_phones: Sequence[str]
    source_phones: Sequence[str]
    counts: Ints

    def write(self, path: Path) -> None:
        """Write the matrix to `path` as tab-separated values, with the phones as row and column headings."""
        rows = ([target, *map(str, row)] for target, row in zip(self.target_phones, self.counts, strict=True))
        write_lines(path, map("\t".join, [["target", *self.source_phones], *rows]))


def align_sequences(costs: Floats) -> list[tuple[int, int]]:
    """Align two sequences at minimum cost, with GAP_COST per insertion or deletion.

    Args:
        costs: The cost of pairing any two elements, shape (first_length, second_length).

    Returns:
        The (row, column) index pairs of the paired elements, in order.
    """
    gap_costs = GAP_COST * np.arange(costs.shape[1] + 1)
    path_costs = np.empty((len(costs) + 1, len(gap_costs)))
    path_costs[0] = gap_costs
    for row, row_costs in enumerate(costs):
        entry_costs = path_costs[row] + GAP_COST
        entry_costs[1:] = np.minimum(entry_costs[1:], path_costs[row, :-1] + row_costs)
        path_costs[row + 1] = np.minimum.accumulate(entry_costs - gap_costs) + gap_costs
    pairs, (row, column) = [], costs.shape
    while row and column:
        max_cost = path_costs[row, column] + 1e-9
        if path_costs[row - 1, column - 1] + costs[row - 1, column - 1] <= max_cost:
            row, column = row - 1, column - 1
            pairs.append((row, column))
        elif path_costs[row - 1, column] + GAP_COST <= max_cost:
            row -= 1
        else:
            column -= 1
    return pairs[::-1]


def count_aligned_pairs(
    target_phones: Sequence[str], source_phones: Sequence[str], sequence_pairs: Sequence[tuple[list[int], list[int]]]
) -> ConfusionMatrix:
    """Count the phone pairs in alignments of references with hypotheses.

    Two alphabets share few symbols, so each iteration lowers the cost of the pairs that the previous one counted.

    Args:
        target_phones: The references' alphabet.
        source_phones: The hypotheses' alphabet.
        sequence_pairs: Per utterance, the reference as indices into `target_phones` and the hypothesis as indices into
            `source_phones`.

    Returns:
        The counts of the last iteration.
    """
    costs = np.array(
        [
            [
                0.3
                if strip_language_tag(target) == strip_language_tag(source)
                else 0.9 + 0.3 * (is_vowel(target) != is_vowel(source))
                for source in source_phones
            ]
            for target in target_phones
        ]
    )
    initial_costs = costs
    for _ in range(ITERATION_COUNT):
        counts = np.zeros(costs.shape, np.int64)
        for reference, hypothesis in sequence_pairs:
            for row, column in align_sequences(costs[np.ix_(reference, hypothesis)]):
                counts[reference[row], hypothesis[column]] += 1
        row_totals = counts.sum(axis=1, keepdims=True)
        count_weight = row_totals / (row_totals + 20)
        costs = (1 - count_weight) * initial_costs + count_weight * 1.2 * (
            1 - np.sqrt(counts / np.maximum(row_totals, 1))
        )
    return ConfusionMatrix(target_phones, source_phones, counts)


def count_confusions(model: Model, lang: Lang, speech: Speech) -> ConfusionMatrix:
    """Align the recognised source phones with each transcript's likeliest pronunciation, and count the pairs.

    Args:
        model: The source model.
        lang: The target language's lang.
        speech: Speech of the target language. Untranscribed utterances are ignored.

    Returns:
        The confusion counts.

    Raises:
        InputError: If no utterance has a transcript.
    """
    transcripts = {u.id: u.words for u in speech.utterances if u.words}
    if not transcripts:
        raise InputError(
            "Confusions need transcribed speech. Give a data directory with a text file, or use --method ipa."
        )
    entries = lang.pronounce(word for words in transcripts.values() for word in words)
    pronunciations = {
        word: max(variants, key=lambda variant: variant.probability).phones for word, variants in entries.items()
    }
    target_indices = {phone: index for index, phone in enumerate(lang.phones)}
    source_indices = {phone: index for index, phone in enumerate(model.acoustic.phones[len(NON_SPEECH) :])}
    sequence_pairs = [
        (
            [
                target_indices[phone]
                for word in transcripts[utterance_id]
                for phone in pronunciations.get(word, ())
                if phone in target_indices
            ],
            [source_indices[phone] for phone in hypothesis.closest],
        )
        for utterance_id, hypothesis in Decoder.build_phone_decoder(model).decode(speech.build_shards()).items()
        if utterance_id in transcripts
    ]
    return count_aligned_pairs(
        list(target_indices), list(source_indices), [pair for pair in sequence_pairs if all(pair)]
    )


def build_confusion_map(confusions: ConfusionMatrix, fallback: PhoneMap, weighted: bool = False) -> PhoneMap:
    """Map each target phone to its most frequent confusion.

    Args:
        confusions: The confusion counts.
        fallback: The map for phones without confusions and, unless `weighted`, for ties. These phones are logged.
        weighted: Whether to include every confusion with at least MIN_RELATIVE_COUNT of the highest count.

    Returns:
        The phone map.
    """
    weights: dict[str, dict[tuple[str, ...], float]] = {}
    notes, undecided = {}, {}
    for phone, row in zip(confusions.target_phones, confusions.counts, strict=True):
        best_phones = [confusions.source_phones[index] for index in np.flatnonzero(row == row.max()).tolist()]
        if not row.max() or (len(best_phones) > 1 and not weighted):
            undecided[phone] = f"tie between {' and '.join(best_phones)}" if row.max() else "no confusions"
            continue
        selected_indices = np.flatnonzero(row >= (MIN_RELATIVE_COUNT if weighted else 1) * row.max()).tolist()
        weights[phone] = {(confusions.source_phones[index],): float(row[index]) for index in selected_indices}
        notes[phone] = f"{row.max()} of {row.sum()} confusions"
    if undecided:
        description = ", ".join(f"{phone} ({reason})" for phone, reason in undecided.items())
        logger.info("Left to the expert's file, or else to the IPA map: %s.", description)
    counted_map = PhoneMap.from_weights(weights, notes)
    return PhoneMap(
        counted_map.replacements | {phone: fallback.replacements[phone] for phone in undecided},
        counted_map.notes
        | {phone: f"{reason}; {fallback.notes.get(phone, 'by segments')}" for phone, reason in undecided.items()},
    )
