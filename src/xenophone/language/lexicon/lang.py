"""A lang directory: a language's lexicon, and how to pronounce out-of-vocabulary words.

lexicon.tsv        word, phones in IPA, probability, probability of a pause after it, and where it came from
guessed_words.txt  each word pronounced by G2P with its count, phones and utterances, the most frequent first
unknown_words.txt  the same for words with no pronunciation, which are aligned with the garbage model
lang.json          the language, the table of letters, the G2P settings, and the folded phones
"""

import json
import logging
import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from functools import cache, cached_property
from itertools import chain, islice, product, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xenophone.files.atomic import write_lines, write_text
from xenophone.files.errors import InputError, format_located_message, quote_text, raise_problems
from xenophone.files.text import read_lines, read_text
from xenophone.language.lexicon.entries import (
    Lexicon,
    Pronunciation,
    deduplicate_pronunciations,
    index_by_word_key,
    replace_phones,
)
from xenophone.phonetics.symbols import (
    GARBAGE,
    NOISE,
    NON_SPEECH,
    SILENCE,
    UNKNOWN_WORD,
    Phones,
    fold_character_variants,
    get_language_tag,
    get_text_phone_set,
    get_tone,
    is_non_speech_token,
    normalise_characters,
    normalise_phone,
    normalise_word,
    set_language_tag,
    strip_language_tag,
    strip_tone,
)
from xenophone.phonetics.tables import load_spelling_conventions

if TYPE_CHECKING:
    from xenophone.language.lexicon.learnt import LearntG2P
    from xenophone.phonetics.letters import LetterConverter

logger = logging.getLogger(__name__)

SETTINGS_FILE = "lang.json"
LEXICON_FILE = "lexicon.tsv"
MAX_JOINED_VARIANTS = 8

_HEADER = "word\tphones\tprobability\tsilence_after\torigin"
_MAX_STRIPPED_CHARACTERS = 4
_POSSIBLE_LETTERS = frozenset("0123456789':?!=@^~*")
_MIN_LETTER_FRACTION = 0.02  # of the lexicon's words, which must contain such a character for it to be a letter

LetterRules = tuple[tuple[str, Phones, str, str], ...]


@dataclass
class Lang:
    """A lexicon and the G2P settings for other words. The field names are the keys in lang.json and exported models."""

    language: str  # the language code; of a merged lang, the first
    lexicon: Lexicon  # by word key
    g2p: bool = True  # whether out-of-vocabulary words get a G2P pronunciation
    fixed_phones: bool = False  # G2P uses only the lexicon's phones, as it must beside a user's entries
    folds: dict[str, tuple[str, ...]] = field(default_factory=dict)  # applied to G2P pronunciations too
    origins: dict[str, str] = field(default_factory=dict)  # file and line of the user's entries
    languages: dict[str, str] = field(default_factory=dict)  # of a merged lang: each tag's language
    letters: dict[str, LetterRules] = field(default_factory=dict)  # the user's table, under "" or under each tag
    learnt: bool = False  # G2P is learnt from the user's entries, and precedes the language's rules

    @property
    def phones(self) -> list[str]:
        """The speech phones, sorted."""
        return sorted(_collect_speech_phones(self.lexicon.values()))

    @property
    def user_entries(self) -> Lexicon:
        """The entries that came from the user's lexicon."""
        return {word: entry for word, entry in self.lexicon.items() if word in self.origins}

    @cached_property
    def extra_letters(self) -> str:
        """The capitals, digits and punctuation marks that the table of letters or the lexicon uses as letters."""
        spellings = "".join(rule[0] for rules in self.letters.values() for rule in rules)
        letters = {c for c in spellings if c.isupper() or not c.isalpha() or normalise_characters(c) != c}
        if self.learnt and not load_spelling_conventions(self.language).expansions:
            words = [word for word in self.origins if not is_non_speech_token(word) and any(map(str.isalpha, word))]
            counts = Counter(chain.from_iterable(map(_POSSIBLE_LETTERS.intersection, words)))
            letters |= {c for c, count in counts.items() if count >= max(3, _MIN_LETTER_FRACTION * len(words))}
        return "".join(sorted(letters))

    @cached_property
    def _keys_by_folded_form(self) -> dict[str, str]:
        """The keys of the user's entries that `fold_character_variants` changes, by its result."""
        return {folded: word for word in self.origins if (folded := fold_character_variants(word)) != word}

    def find_variant_key(self, key: str) -> str:
        """Find the user's entry for a word that is typed with other variants of its characters.

        Args:
            key: A word key that is missing from the lexicon.

        Returns:
            The entry's key. Empty if there is none, or if the table of letters defines both variants.
        """
        folded = fold_character_variants(key)
        variant_key = folded if folded in self.origins else self._keys_by_folded_form.get(folded, "")
        if variant_key not in self.lexicon:
            return ""
        table_characters = {c for rules in self.letters.values() for rule in rules for c in rule[0]}
        defined_variants = table_characters.intersection(key + variant_key)
        is_contrast = len(set(map(fold_character_variants, defined_variants))) < len(defined_variants)
        return "" if is_contrast else variant_key

    @property
    def has_at_sign_letter(self) -> bool:
        """Whether @ is a letter, so that what follows it is no language tag."""
        return "@" in self.extra_letters or get_text_phone_set(self.language) == "xsampa"

    def get_origin(self, word: str) -> str:
        """Return where a word's pronunciation comes from.

        Args:
            word: The word, in any case.

        Returns:
            A file and line such as "lexicon.txt:212", or "G2P".
        """
        return self.origins.get(self.get_key(word), "G2P")

    def get_key(self, word: str) -> str:
        """Return a word's key in the lexicon, whether or not it has an entry.

        Args:
            word: The word, as typed.

        Returns:
            The word in lower case, unless case distinguishes it from another entry.
        """
        if (spelling := normalise_characters(word, self.extra_letters)) in self.lexicon:
            return spelling
        return normalise_word(word, self.languages.get(get_language_tag(word), self.language), self.extra_letters)

    def normalise_text(self, text: str) -> list[str]:
        """Normalise typed text to words.

        Args:
            text: The text.

        Returns:
            The words. Spellings that the lexicon or the table of letters defines are not normalised.
        """
        return Pronouncer(self).normalise_sentence(text)

    def tokenize(self, text: str) -> list[str]:
        """Split text into tokens, without normalising them.

        Args:
            text: The text.

        Returns:
            The tokens as typed, without transcription notation, and with unspaced scripts split into words.
        """
        return Pronouncer(self).tokenize(text)

    def pronounce(self, tokens: Iterable[str]) -> dict[str, list[Pronunciation]]:
        """Look up tokens in the lexicon, else by the words that they normalise to, else by G2P.

        Args:
            tokens: The tokens, as typed.

        Returns:
            The variants of each token that has any. Punctuation has one empty pronunciation.
        """
        pronouncer = Pronouncer(self)
        return {token: variants for token in dict.fromkeys(tokens) if (variants := pronouncer.pronounce_token(token))}

    def pack(self) -> dict[str, Any]:
        """Return the fields as JSON-serialisable data."""
        return {member.name: getattr(self, member.name) for member in fields(self)}

    @classmethod
    def unpack(cls, data: dict[str, Any]) -> Lang:
        """Build a lang from the result of `pack`.

        Args:
            data: The fields, from this release or an earlier one. Without `lexicon`, the lexicon is empty.

        Returns:
            The lang.
        """
        lang = cls(**dict[str, Any](lexicon={}) | data)
        lang.folds = {phone: tuple(phones) for phone, phones in lang.folds.items()}
        lang.lexicon = {
            word: [Pronunciation(tuple(phones), probability, pause) for phones, probability, pause in variants]
            for word, variants in lang.lexicon.items()
        }
        lang.letters = {
            tag: tuple((spelling, tuple(phones), left, right) for spelling, phones, left, right in rules)
            for tag, rules in lang.letters.items()
        }
        return lang

    def save(self, directory: Path) -> None:
        """Write LEXICON_FILE and SETTINGS_FILE.

        Args:
            directory: The lang directory or model directory.
        """
        rows = (
            f"{word}\t{' '.join(phones)}\t{probability}\t{'' if silence is None else silence}\t"
            + self.origins.get(word, "")
            for word in sorted(self.lexicon)
            for phones, probability, silence in self.lexicon[word]
        )
        write_lines(directory / LEXICON_FILE, chain([_HEADER], rows))
        settings = {name: value for name, value in self.pack().items() if name not in ("lexicon", "origins")}
        write_text(directory / SETTINGS_FILE, json.dumps(settings, ensure_ascii=False, indent=1) + "\n")

    @classmethod
    def load(cls, directory: Path) -> Lang:
        """Read a lang that `save` wrote.

        Args:
            directory: The lang directory or model directory.

        Returns:
            The lang.

        Raises:
            InputError: If a file is missing or damaged, or a line of LEXICON_FILE is invalid.
        """
        path = directory / SETTINGS_FILE
        if not path.is_file():
            message = f"There is no {SETTINGS_FILE}. Give a directory made by utils/prepare_lang.py, or a model."
            raise InputError(format_located_message(directory, None, message))
        try:
            lang = cls.unpack(json.loads(read_text(path)))
        except ValueError, TypeError, AttributeError:
            raise InputError(
                format_located_message(path, None, "The file is damaged. Build its directory again.")
            ) from None
        lang._read_entries(directory / LEXICON_FILE)
        return lang

    def _read_entries(self, path: Path) -> None:
        """Add the entries and origins in LEXICON_FILE at `path`, indexed by word key."""
        problems = []
        canonicalise_phone = _CanonicalPhoneCache().__getitem__
        for line_number, line in read_lines(path):
            if line == _HEADER:
                continue
            try:
                word, phones, probability, silence, origin = (line + "\t\t\t").split("\t")[:5]
                variant = Pronunciation(
                    tuple(map(canonicalise_phone, phones.split())),
                    float(probability or 1),
                    float(silence) if silence else None,
                )
                if not 0 < variant.probability <= 1 or not 0 <= (variant.silence_after or 0) <= 1 or "\t" not in line:
                    raise ValueError
            except ValueError:
                hint = "Write a word, a tab and its phones, then optionally a tab and a probability up to 1."
                problems.append(format_located_message(path, line_number, f"Cannot read {quote_text(line)}. {hint}"))
                continue
            self.lexicon.setdefault(word, []).append(variant)
            if origin:
                self.origins[word] = origin
        raise_problems(problems)
        self.lexicon, spellings = index_by_word_key(self.lexicon, self.language, self.extra_letters)
        self.origins = {key: self.origins[word] for key, word in spellings.items() if word in self.origins}


class _CanonicalPhoneCache(dict[str, str]):
    """Maps a symbol to its canonical phone, because users edit lexicon.tsv and type g for ɡ."""

    def __missing__(self, symbol: str) -> str:
        return self.setdefault(symbol, normalise_phone(symbol))


def _collect_speech_phones(entries: Iterable[list[Pronunciation]]) -> frozenset[str]:
    phones = chain.from_iterable(variant.phones for variants in entries for variant in variants)
    return frozenset(phones).difference(NON_SPEECH)


@cache
def load_letter_reader(rules: LetterRules, language: str) -> LetterConverter:
    """Build a reader for a table of letters, or return the cached one.

    Args:
        rules: The table's rules.
        language: The language, whose country gives the default values of letters that have no rule.

    Returns:
        The reader.
    """
    from xenophone.phonetics.languages import get_script_and_region
    from xenophone.phonetics.letters import LetterConverter, LetterRule, load_default_letter_rules

    return LetterConverter(
        [LetterRule(*rule) for rule in rules], load_default_letter_rules(get_script_and_region(language or "und")[1])
    )


def _is_punctuation(character: str) -> bool:
    """Return whether `character` is punctuation, other than a symbol that is read as a word."""
    return unicodedata.category(character)[0] == "P" and character not in "%‰&@#§"


class Pronouncer:
    """Looks up tokens in a lang, and caches the G2P pronunciations.

    Attributes:
        lang: The lang, which is not modified.
        g2p_entries: The words that G2P has pronounced so far.
    """

    def __init__(self, lang: Lang) -> None:
        """Start with an empty cache for `lang`."""
        self.lang = lang
        self.g2p_entries: Lexicon = {}
        self._inventories: dict[str, frozenset[str]] = {}

    def pronounce_token(self, token: str) -> list[Pronunciation]:
        """Pronounce a token, which may normalise to several words.

        Args:
            token: The token, as typed. In a merged lang, an untagged token gets the pronunciations of the languages
                whose lexicon has it, or else of all.

        Returns:
            Its variants, or an empty list if it has no pronunciation.
        """
        key = self.lang.get_key(token)
        if key in self.lang.lexicon:
            return self.lang.lexicon[key]
        if self.lang.languages and not get_language_tag(key) and not _pronounce_special_token(key):
            keys = [self.lang.get_key(set_language_tag(token, tag)) for tag in self.lang.languages]
            known_keys = [key for key in keys if key in self.lang.lexicon]
            return deduplicate_pronunciations(chain.from_iterable(map(self.pronounce_token, known_keys or keys)))
        word_variants = [self.pronounce_word(word) for word in self.normalise_token(token)]
        variants = deduplicate_pronunciations(
            map(_concatenate_pronunciations, islice(product(*word_variants), MAX_JOINED_VARIANTS))
        )
        return variants + self._predict_alternative_reading(key.rstrip(",;:!?"), variants)

    def _predict_alternative_reading(self, token: str, variants: list[Pronunciation]) -> list[Pronunciation]:
        """Return eSpeak's reading of a number above ten, if more than two phones separate it from all `variants`."""
        if not (self.lang.g2p and not self.lang.letters and variants and re.fullmatch(r"(?!10$)[1-9]\d{1,11}", token)):
            return []
        from rapidfuzz.distance.Levenshtein import distance

        readings = self._predict_pronunciations(token)[:1]
        return [reading for reading in readings if all(distance(reading.phones, v.phones) > 2 for v in variants)]

    def tokenize(self, text: str) -> list[str]:
        """Split text into tokens, without normalising them.

        Args:
            text: The text.

        Returns:
            The tokens as typed, without transcription notation, and with unspaced scripts split into words.
        """
        from xenophone.phonetics.word_boundaries import is_unspaced

        if get_text_phone_set(self.lang.language):
            return self._normalise_text(text)
        tokens = []
        for token in self._split_text(text):
            is_segmented = is_unspaced(token) and len(words := self.normalise_token(token)) > 1
            tokens += words if is_segmented else [token]
        return tokens

    def _split_text(self, text: str) -> list[str]:
        """Rewrite transcription notation, and split at whitespace and at other separators outside lexicon entries."""
        from xenophone.phonetics.notation import rewrite_notation
        from xenophone.phonetics.word_boundaries import split_at_separators

        def is_defined(token: str) -> bool:
            return self.lang.get_key(token) in self.lang.lexicon

        if "\u200b" in text:
            text = " ".join(token if is_defined(token) else token.replace("\u200b", " ") for token in text.split())
        tokens = rewrite_notation(text, self.lang.extra_letters, is_defined).split()
        return [word for token in tokens for word in split_at_separators(token, self._find_closest_entry)]

    def normalise_sentence(self, text: str) -> list[str]:
        """Normalise a sentence to words.

        Unlike in `normalise_token`, the tokens between lexicon entries are normalised together, as "3. Mai" must be.

        Args:
            text: The sentence, as typed.

        Returns:
            The words.
        """
        if get_text_phone_set(self.lang.language):
            return self._normalise_text(text)
        words, pending_tokens = [], list[str]()
        for token in self._split_text(text):
            entry = self._find_closest_entry(token)
            if entry and not (entry.isalpha() and entry.islower() and entry in token.lower()):
                words += [*self._normalise_text(" ".join(pending_tokens)), entry]
                pending_tokens = []
            else:
                pending_tokens.append(token)
        return words + self._normalise_text(" ".join(pending_tokens))

    def normalise_token(self, token: str) -> list[str]:
        """Normalise one token to words.

        Args:
            token: The token, as typed.

        Returns:
            The words. A lexicon entry is one word, whatever characters it contains.
        """
        if get_text_phone_set(self.lang.language):
            return self._normalise_text(token)
        if entry := self._find_closest_entry(token):
            return [entry]
        if _pronounce_special_token(key := normalise_word(token)):
            return [key]
        if (tag := get_language_tag(key)) in self.lang.languages:
            return [
                set_language_tag(word, tag)
                for word in self._normalise_text(strip_language_tag(token), self.lang.languages[tag])
            ]
        segments = re.split(r"[‐–/\s]" if "-" in self.lang.extra_letters else r"[-‐–/\s]", token)
        if len(segments) > 1 and not re.search(r"\d", token) and any(map(self._find_closest_entry, segments)):
            return [word for segment in segments for word in self.normalise_token(segment)]
        return self._normalise_text(token)

    def _normalise_text(self, text: str, language: str = "") -> list[str]:
        from xenophone.phonetics.spelling import normalise_text

        return normalise_text(text, language or self.lang.language, self.lang.extra_letters, self.lang.lexicon)

    def _is_strippable(self, character: str, token: str) -> bool:
        """Return whether `character`, at an end of `token`, is punctuation and not a letter of this spelling."""
        from xenophone.phonetics.spelling import find_letter_substitutes, get_apostrophe_letters

        if not _is_punctuation(character) or character in self.lang.extra_letters:
            return False
        if normalise_characters(character) != "'":
            return character not in find_letter_substitutes(token.lower(), self.lang.language)
        is_quotation = bool(re.fullmatch(r"\W*['‘].+['’]\W*", token))
        return "'" not in self.lang.extra_letters and (is_quotation or not get_apostrophe_letters(self.lang.language))

    def _find_closest_entry(self, token: str) -> str:
        """Return the lexicon key that needs the least punctuation stripped from the token's ends, or "" if none."""
        if not self.lang.lexicon:
            return ""
        punctuation = (
            takewhile(lambda c: not c.isalpha() and self._is_strippable(c, token), side[:_MAX_STRIPPED_CHARACTERS])
            for side in (token, token[::-1])
        )
        # Punctuation changes the reading of a number, as in 3. and -3, but not that of a word with a tone digit.
        is_number = (token[-2:-1].isdigit() or token[1:2].isdigit()) and not any(map(str.isalpha, token))
        leading_count, trailing_count = (0, 0) if is_number else (len(list(run)) for run in punctuation)
        for start, end_count in sorted(product(range(leading_count + 1), range(trailing_count + 1)), key=sum):
            stripped_token = token[start : len(token) - end_count]
            for key in map(self.lang.get_key, dict.fromkeys([stripped_token, re.sub("[- ]", "_", stripped_token)])):
                if entry := key if key in self.lang.lexicon else self.lang.find_variant_key(key):
                    return entry
        return ""

    def pronounce_word(self, word: str) -> list[Pronunciation]:
        """Pronounce one normalised word, from the lexicon or else by G2P.

        Args:
            word: The word's key, with or without a language tag.

        Returns:
            Its variants, or an empty list if it has no pronunciation.
        """
        if (
            entry := self.lang.lexicon.get(word)
            or self.g2p_entries.get(word)
            or _pronounce_special_token(strip_language_tag(word))
        ):
            return entry
        if get_language_tag(word) == self.lang.language and strip_language_tag(word) in self.lang.lexicon:
            return self.lang.lexicon[strip_language_tag(word)]
        variants = deduplicate_pronunciations(
            [*(self._predict_pronunciations(word) if self.lang.g2p else []), *self._pronounce_number(word)]
        )
        if variants and self.lang.g2p:
            self.g2p_entries[word] = variants
        return variants

    def _pronounce_number(self, word: str) -> list[Pronunciation]:
        """Return the CLDR's reading of a number that stayed in digits; nothing for any other word."""
        if not strip_language_tag(word).isdecimal():
            return []
        from xenophone.phonetics.numbers import format_number

        tag = get_language_tag(word)
        language = self.lang.languages.get(tag) or tag or self.lang.language
        number_words = self._normalise_text(format_number(strip_language_tag(word), language), language)
        word_variants = [
            Pronouncer(self.lang).pronounce_word(set_language_tag(number_word, tag)) for number_word in number_words
        ]
        return list(map(_concatenate_pronunciations, islice(product(*word_variants), 1))) if word_variants else []

    @cached_property
    def _learnt_g2p(self) -> LearntG2P | None:
        from xenophone.language.lexicon.learnt import learn_g2p

        return learn_g2p(self.lang.user_entries)

    def _apply_letter_rules(self, word: str, rules: LetterRules, language: str) -> list[Phones]:
        """Pronounce `word` by a table of letters, and warn once per table about missing letters."""
        reader = load_letter_reader(rules, language)
        pronunciations = reader.convert_word(word)
        if not reader.has_warned and not word.isdecimal() and (missing := reader.find_missing_letters(word)):
            outcome = (
                "Every missing letter has its default value" if pronunciations else "Such words are read without it"
            )
            logger.warning(
                "The table of letters is missing %s, as in %s. %s.",
                " ".join(sorted(missing)),
                quote_text(word),
                outcome,
            )
            reader.has_warned = True
        return pronunciations

    def _run_g2p(self, word: str, tag: str) -> list[Phones]:
        """Try the table of letters, then the learnt G2P model, then the language's rules."""
        from xenophone.phonetics.g2p import predict_pronunciations

        lang = self.lang
        language, is_main_language = lang.languages.get(tag) or tag or lang.language, tag in ("", lang.language)
        rules = lang.letters.get(tag) or (lang.letters.get("") if is_main_language else None)
        if rules and (pronunciations := self._apply_letter_rules(word, rules, language)):
            return pronunciations
        if (
            is_main_language
            and lang.learnt
            and not word.isdecimal()
            and self._learnt_g2p
            and (pronunciations := self._learnt_g2p.predict_pronunciations(word))
        ):
            return pronunciations
        try:
            return predict_pronunciations(word, language or "und")
        except InputError:
            if tag and tag not in lang.languages:  # not a language: an address such as info@web
                return []
            raise

    def _predict_pronunciations(self, word: str) -> list[Pronunciation]:
        """Return the G2P pronunciations of `word`, folded and projected onto the allowed phones."""
        from xenophone.phonetics.chart import attach_tones
        from xenophone.phonetics.distance import project_phone

        lang, tag = self.lang, get_language_tag(word)
        if tag not in lang.languages and lang.has_at_sign_letter:
            tag = ""
        predictions = self._run_g2p(strip_language_tag(word) if tag else word, tag)
        inventory = self._get_inventory(tag)

        def map_phone(phone: str) -> Iterable[str]:
            if (tone := get_tone(phone)) and phone not in inventory and not lang.origins:
                # A model scores an unseen tone as the toneless vowel.
                toneless_phones = list(map_phone(strip_tone(phone)))
                if not any(map(get_tone, toneless_phones)):
                    return attach_tones([*toneless_phones, tone])
            folded = lang.folds.get(set_language_tag(phone, tag)) or lang.folds.get(phone, (phone,))
            return chain.from_iterable(project_phone(folded_phone, inventory) for folded_phone in folded)

        return [variant for variant in replace_phones(map(Pronunciation, predictions), map_phone) if variant.phones]

    def _get_inventory(self, tag: str) -> frozenset[str]:
        """Return the phones that G2P may use for the language `tag`, or an empty set if it may use any."""
        lang = self.lang
        tag = tag if tag in lang.languages else ""
        if tag not in self._inventories:
            entries = (variants for word, variants in lang.lexicon.items() if not tag or get_language_tag(word) == tag)
            self._inventories[tag] = _collect_speech_phones(entries if lang.fixed_phones or lang.languages else ())
        return self._inventories[tag]


def _pronounce_special_token(word: str) -> list[Pronunciation]:
    """Return the pronunciation of <unk>, a silence token or a non-speech token; an empty list for other words."""
    if word == UNKNOWN_WORD:
        return [Pronunciation((GARBAGE,))]
    if word in ("<sil>", "!sil", "[sil]"):
        return [Pronunciation((SILENCE,))]
    return [Pronunciation((NOISE,))] if is_non_speech_token(word) else []


def _concatenate_pronunciations(pronunciations: Sequence[Pronunciation]) -> Pronunciation:
    return Pronunciation(
        tuple(chain.from_iterable(variant.phones for variant in pronunciations)),
        math.prod((variant.probability for variant in pronunciations), start=1.0),
        pronunciations[-1].silence_after if pronunciations else None,
    )


def merge_langs(langs: Sequence[Lang], tag_phones: bool = False, tags: Sequence[str] = ()) -> Lang:
    """Merge langs into one whose words have a language tag.

    Args:
        langs: The langs. The first is the host language.
        tag_phones: Whether the phones get the tag too.
        tags: The tag of each lang. By default, its language code.

    Returns:
        The merged lang.

    Raises:
        InputError: If `tags` and `langs` differ in length, or two langs have the same tag.
    """
    if tags and len(tags) != len(langs):
        raise InputError(f"--tags has {len(tags)} entries for {len(langs)} directories. Give one for each.")
    tags = [normalise_word(tag) for tag in tags or [lang.language for lang in langs]]
    if len(set(tags)) < len(langs):
        raise InputError(f"Each language may be merged once, but these are {', '.join(tags)}.")
    merged = Lang(langs[0].language, {}, all(lang.g2p for lang in langs), fixed_phones=True)
    for lang, tag in zip(langs, tags, strict=True):
        merged.languages[tag] = lang.language
        for word, variants in lang.lexicon.items():
            key = word if _pronounce_special_token(word) else set_language_tag(word, tag)
            if tag_phones:
                variants = [v._replace(phones=tuple(set_language_tag(p, tag) for p in v.phones)) for v in variants]
            merged.lexicon[key] = deduplicate_pronunciations([*merged.lexicon.get(key, []), *variants])
        merged.origins |= {set_language_tag(word, tag): origin for word, origin in lang.origins.items()}
        merged.letters |= {tag: lang.letters[""]} if "" in lang.letters else {}
        merged.folds |= {set_language_tag(phone, tag): phones for phone, phones in lang.folds.items()}
    return merged
