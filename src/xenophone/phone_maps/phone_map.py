"""A phone map: replacements for one language's phones from another's, as a text file that a phonetician can correct.

    a   a@cs  0.6  a phone in IPA, the model's phone that replaces it, and optionally a weight on any scale
    a   ɑ@nl  0.4  another line for the same phone is an alternative
    ts  t@fr s@fr  a sequence
    aɪ  parts      a diphthong or affricate split into segments, each mapped by that segment's lines
    ʔ   -          a phone that is deleted

Every phone of the lang needs a line, except in a file given as --expert.
"""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple, Self

from xenophone.acoustic.rewrites import Rewrites
from xenophone.files.atomic import write_lines
from xenophone.files.errors import format_located_message, quote_text, raise_problems
from xenophone.files.text import read_lines
from xenophone.language.lexicon.entries import deduplicate_pronunciations
from xenophone.language.lexicon.lang import Lang
from xenophone.phonetics.chart import is_ipa
from xenophone.phonetics.distance import find_nearest_phones, split_phone
from xenophone.phonetics.symbols import NON_SPEECH, normalise_phone, strip_language_tag

DELETION_SYMBOL = "-"
SPLIT_KEYWORD = "parts"
MAX_REPLACEMENT_PHONES = 8

_HEADER = (
    "# A phone, the model's phone or phones that replace it, and optionally a weight. All are IPA.",
    f"# Several lines for a phone are alternatives. {DELETION_SYMBOL} deletes the phone. # starts a comment.",
    f"# {SPLIT_KEYWORD} splits a diphthong or affricate into segments, each mapped by that segment's lines.",
)


class WeightedReplacement(NamedTuple):
    """One replacement for a phone: a possibly empty phone sequence, and its weight."""

    phones: tuple[str, ...]
    weight: float = 1.0


@dataclass(frozen=True)
class PhoneMap:
    """Weighted replacements for each phone of a target language."""

    replacements: dict[str, list[WeightedReplacement]]  # by descending weight; a phone's weights sum to 1
    notes: dict[str, str] = field(default_factory=dict)  # the reason for each phone's mapping
    split_phones: frozenset[str] = frozenset()  # phones whose replacements derive from their segments'

    @classmethod
    def from_weights(
        cls, weights: Mapping[str, Mapping[tuple[str, ...], float]], notes: Mapping[str, str] | None = None
    ) -> Self:
        """Build a map from unnormalised weights.

        Args:
            weights: For each phone, the weight of each replacement, on any scale.
            notes: The reason for each phone's mapping.

        Returns:
            The map, with each phone's weights normalised and sorted.
        """
        replacements = {
            phone: [
                WeightedReplacement(phones, weight / sum(row.values()))
                for phones, weight in sorted(row.items(), key=lambda item: -item[1])
            ]
            for phone, row in weights.items()
        }
        return cls(replacements, dict(notes or {}))

    def add_split_phones(self, phones: Collection[str]) -> Self:
        """Return a copy in which the diphthongs and affricates `phones` are mapped segment by segment.

        The map must already contain their segments.
        """
        rewrite_phones = self.to_rewrites().map_phones
        split_map = self.from_weights({phone: dict(rewrite_phones(split_phone(phone))) for phone in phones})
        return replace(
            self, replacements=self.replacements | split_map.replacements, split_phones=self.split_phones.union(phones)
        )

    def get_best_replacement(self, phone: str) -> tuple[str, ...]:
        """Return the replacement of `phone` with the highest weight, or `phone` itself if it is unmapped."""
        return self.replacements[phone][0].phones if phone in self.replacements else (phone,)

    def apply_overrides(self, overrides: PhoneMap, phones: Iterable[str] | None = None) -> Self:
        """Replace entries with those of another map.

        Args:
            overrides: The map that takes precedence.
            phones: The phones that may be overridden. None means all phones of this map.

        Returns:
            The combined map.
        """
        overridden_phones = [
            phone for phone in (self.replacements if phones is None else phones) if phone in overrides.replacements
        ]
        replacements = {p: overrides.replacements[p] for p in overridden_phones}
        notes = {p: overrides.notes.get(p, "") for p in overridden_phones}
        return type(self)(self.replacements | replacements, self.notes | notes).add_split_phones(
            self.split_phones.difference(overridden_phones)
        )

    def compute_same_symbol_fraction(self) -> float:
        """Return the fraction of phones whose best replacement is the same symbol, ignoring language tags."""
        same_count = sum(
            tuple(map(strip_language_tag, self.get_best_replacement(phone))) == (strip_language_tag(phone),)
            for phone in self.replacements
        )
        return same_count / max(len(self.replacements), 1)

    def to_rewrites(self) -> Rewrites:
        """Return the map as the component with which an acoustic model accepts lexicons in the target's phones."""
        return Rewrites(self.replacements)

    def map_lang(self, lang: Lang) -> Lang:
        """Convert a lang to the replacement phones.

        Args:
            lang: A lang in the target's phones.

        Returns:
            A lang in which alternatives are pronunciation variants, and later G2P pronunciations use the best
            replacements.
        """
        rewrite_phones = self.to_rewrites().map_phones
        lexicon = {
            word: deduplicate_pronunciations(
                variant._replace(phones=phones, probability=variant.probability * weight)
                for variant in variants
                for phones, weight in rewrite_phones(variant.phones)
            )
            for word, variants in lang.lexicon.items()
        }
        folds = {phone: (phone,) for phone in self.replacements} | lang.folds
        folds = {
            old: tuple(mapped_phone for phone in new for mapped_phone in self.get_best_replacement(phone))
            for old, new in folds.items()
        }
        return replace(lang, lexicon=lexicon, folds=folds, fixed_phones=True)


def write_phone_map(path: Path, phone_map: PhoneMap, comments: Sequence[str] = ()) -> None:
    """Write a phone map in the format that the module docstring describes.

    Args:
        path: The file to write.
        phone_map: The map.
        comments: Comment lines for the top of the file.
    """
    lines = [*(f"# {comment}" for comment in comments), *_HEADER]
    for phone, replacements in sorted(phone_map.replacements.items()):
        entries = [f"{' '.join(phones) or DELETION_SYMBOL}\t{weight:.3g}" for phones, weight in replacements]
        first, *rest = [SPLIT_KEYWORD] if phone in phone_map.split_phones else entries
        note = f"\t# {phone_map.notes[phone]}" if phone_map.notes.get(phone) else ""
        lines += [f"{phone}\t{first}{note}", *(f"{phone}\t{other}" for other in rest)]
    write_lines(path, lines)


def read_phone_map(
    path: Path,
    inventory: Collection[str] | None = None,
    required_phones: Collection[str] = (),
    allowed_phones: Collection[str] | None = None,
) -> PhoneMap:
    """Read and validate a phone map.

    Args:
        path: The file to read.
        inventory: The phones that replacements may use. None allows any IPA phone.
        required_phones: The phones that must have a line.
        allowed_phones: The only phones that may have a line. None allows any IPA phone.

    Returns:
        The phone map.

    Raises:
        InputError: With every invalid line and every required phone that has no line.
    """
    weights: dict[str, dict[tuple[str, ...], float]] = {}
    notes: dict[str, str] = {}
    line_numbers: dict[str, int] = {}
    split_lines: dict[str, int] = {}
    unweighted_lines: dict[str, int] = {}
    problems = []
    for line_number, line in read_lines(path):
        entry, _, note = line.partition("#")
        # A spreadsheet quotes cells when it saves them.
        if not (fields := entry.replace('"', " ").split()):
            continue
        line_numbers.setdefault(phone := normalise_phone(fields[0]), line_number)
        notes.setdefault(phone, note.strip())
        try:
            _validate_phone(phone, allowed_phones, "is not a phone of the language being mapped")
            if fields[1:] == [SPLIT_KEYWORD]:
                split_lines[phone] = line_number
                continue
            phones, weight = _parse_replacement(phone, fields[1:], inventory)
            if phones in weights.setdefault(phone, {}):
                raise ValueError(f"{phone} has this replacement on an earlier line too. Keep one of them.")
            weights[phone][phones] = weight or 1.0
            if not weight:
                unweighted_lines[phone] = line_number
        except ValueError as error:
            problems.append(format_located_message(path, line_number, str(error)))
    for phone, line_number in unweighted_lines.items():
        if set(weights[phone].values()) != {1.0}:
            problems.append(
                format_located_message(
                    path, line_number, f"The other lines of {phone} have weights. Give this line one too."
                )
            )
    segments = {segment for phone in split_lines for segment in split_phone(phone)}
    for phone, line_number in split_lines.items():
        if phone in weights or len(split_phone(phone)) < 2 or not line_numbers.keys() >= set(split_phone(phone)):
            message = (
                f"{SPLIT_KEYWORD} must be the only line of a diphthong or affricate, and each segment needs a line."
            )
            problems.append(
                format_located_message(path, line_number, f"{message} Otherwise, name the phones that replace {phone}.")
            )
    for phone in sorted(set(required_phones) - line_numbers.keys()):
        # A line for a phone that is not required is probably this one, mistyped.
        unused_phones = [
            nearest for nearest, _ in find_nearest_phones(phone, line_numbers.keys() - {*required_phones, *segments}, 1)
        ]
        example = " ".join([phone, *(nearest for nearest, _ in find_nearest_phones(phone, inventory or [phone], 1))])
        hint = f"No word has this line's {unused_phones[0]}. " if unused_phones else ""
        message = f"{hint}No line maps {phone}. Add one, such as {quote_text(example)}."
        problems.append(
            format_located_message(path, line_numbers[unused_phones[0]] if unused_phones else None, message)
        )
    raise_problems(problems)
    return PhoneMap.from_weights(weights, notes).add_split_phones(split_lines)


def _parse_replacement(phone: str, fields: list[str], inventory: Collection[str] | None) -> WeightedReplacement:
    """Parse the fields after a line's phone. The weight is 0 if the line has none."""
    weight = 0.0
    if fields and fields[-1].lstrip("+-.,")[:1].isdecimal():
        try:
            weight = float(fields[-1].replace(",", "."))
        except ValueError:
            weight = math.nan
        if not 0 < weight < 1e12:
            raise ValueError(f"The weight {quote_text(fields[-1])} is not a positive number. Write one such as 0.5.")
        fields = fields[:-1]
    if not 0 < len(fields) <= MAX_REPLACEMENT_PHONES:
        raise ValueError(
            f"After {phone}, write 1 to {MAX_REPLACEMENT_PHONES} phones, or {DELETION_SYMBOL} to delete it."
        )
    phones = () if fields == [DELETION_SYMBOL] else tuple(map(normalise_phone, fields))
    for replacement_phone in phones:
        _validate_phone(replacement_phone, inventory, "is not a phone of the model")
    return WeightedReplacement(phones, weight)


def _validate_phone(phone: str, allowed_phones: Collection[str] | None, reason: str) -> None:
    if phone in NON_SPEECH or phone in (allowed_phones or ()):
        return
    if not is_ipa(strip_language_tag(phone)):
        raise ValueError(f"{quote_text(phone)} is not an IPA phone. Write IPA, with spaces between phones.")
    if allowed_phones is not None:
        nearest = ", ".join(candidate for candidate, _ in find_nearest_phones(phone, allowed_phones))
        raise ValueError(f"{quote_text(phone)} {reason}. Nearest: {nearest}. Use one of these.")
