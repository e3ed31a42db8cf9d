"""Pronounces foreign words with a model's phones: by rule where one applies, else with the nearest phones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory

from xenophone.acoustic.model_directory import Model
from xenophone.files.errors import InputError, format_located_message
from xenophone.foreign.rules import (
    FALL_THROUGH,
    HOST_READING,
    MAX_RULE_VARIANTS,
    SPELLING,
    ForeignRuleSet,
    Phones,
    RuleVariant,
    read_rules,
)
from xenophone.language.lexicon.entries import Pronunciation, deduplicate_pronunciations
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import is_tag
from xenophone.phonetics.distance import project_phone
from xenophone.phonetics.g2p import get_g2p_inventory, predict_pronunciations
from xenophone.phonetics.symbols import (
    NON_SPEECH,
    UNKNOWN_WORD,
    get_language_tag,
    is_non_speech_token,
    set_language_tag,
    strip_language_tag,
)
from xenophone.phonetics.tables import get_base_language

RULES_FILE = "rules.txt"  # in a model directory: the rules for words that are added later


def get_host_tag(lang: Lang) -> str:
    """Return the tag of the host language.

    Args:
        lang: The lang.

    Returns:
        The first tag of a merged lang, or "" for any other lang.
    """
    return next(iter(lang.languages), "")


def validate_host_language(model: Model, lang: Lang) -> None:
    """Check that a merged lang starts with a model's language. Otherwise native words would count as foreign.

    Args:
        model: The model.
        lang: The merged lang.

    Raises:
        InputError: If `lang` has fewer than two languages, or its first is not the model's.
    """
    if len(lang.languages) < 2:
        raise InputError("The lang has one language only. Merge the host's and the others with utils/merge_langs.py.")
    model_language = model.lang.language
    if model_language and get_base_language(model_language) != get_base_language(lang.language):
        raise InputError(
            f"The model's language is {model_language}, but the lang starts with {lang.language}. "
            f"Merge {model_language} first."
        )


def read_rules_for_lang(paths: Sequence[Path], lang: Lang) -> ForeignRuleSet:
    """Read rule files, allowing the phones of a lang's words and those that its G2P can produce.

    Args:
        paths: The files, in order of precedence.
        lang: The merged lang.

    Returns:
        The rules.

    Raises:
        InputError: If a rule is invalid, or there are no rules.
    """
    phones = {tag: set(get_g2p_inventory(language) if lang.g2p else ()) for tag, language in lang.languages.items()}
    for word, variants in lang.lexicon.items():
        if get_language_tag(word) in phones:
            phones[get_language_tag(word)].update(
                strip_language_tag(phone) for variant in variants for phone in variant.phones
            )
    if not (rules := read_rules(paths, get_host_tag(lang), phones)).rewrites:
        raise InputError(
            format_located_message(paths[0], None, "the file holds no rules. Write some, or leave out --rules.")
        )
    return rules


@contextmanager
def open_model_files(model: Model, model_path: Path) -> Iterator[Path]:
    """Provide a model's extra files in a directory.

    Args:
        model: The loaded model.
        model_path: The model directory or exported model that it was loaded from.

    Yields:
        `model_path` if it is a directory, else a temporary directory with `model.files`.
    """
    with TemporaryDirectory() as temporary_directory:
        for name, content in model.files.items() if model_path.is_file() else ():
            Path(temporary_directory, name).parent.mkdir(parents=True, exist_ok=True)
            Path(temporary_directory, name).write_bytes(content)
        yield Path(temporary_directory) if model_path.is_file() else model_path


def read_stored_rules(model_directory: Path, lang: Lang) -> ForeignRuleSet:
    """Read a model's RULES_FILE. Any phone is allowed, because its lexicon no longer has the foreign phones.

    Args:
        model_directory: The directory with the model's files.
        lang: The merged lang.

    Returns:
        The rules, which are empty without that file.

    Raises:
        InputError: If a rule is invalid.
    """
    paths = [path for path in [model_directory / RULES_FILE] if path.is_file()]
    return read_rules(paths, get_host_tag(lang), dict.fromkeys(lang.languages))


def predict_tagged_pronunciations(lang: Lang, word: str, tag: str) -> list[Pronunciation]:
    """Pronounce a word by the G2P of one language.

    Args:
        lang: The lang.
        word: The word. Its tag, if any, is ignored.
        tag: The tag of the language.

    Returns:
        The pronunciations, with `tag` on each phone, or an empty list if `lang.g2p` is false.
    """
    predictions = (
        predict_pronunciations(strip_language_tag(word), lang.languages.get(tag, lang.language)) if lang.g2p else []
    )
    return [Pronunciation(tuple(set_language_tag(phone, tag) for phone in phones)) for phones in predictions]


@dataclass(frozen=True)
class ForeignPronouncer:
    """Converts the pronunciations of a lang's tagged words to one model's phones.

    Attributes:
        lang: The merged lang.
        rules: The rules for foreign pronunciations.
        inventory: The model's speech phones.
    """

    lang: Lang
    rules: ForeignRuleSet
    inventory: frozenset[str]

    @cached_property
    def _project_phone(self) -> Callable[[str], Phones]:
        """A cached function that folds a phone and projects it onto `inventory`."""

        @cache
        def project_to_inventory(phone: str) -> Phones:
            folded = self.lang.folds.get(phone, (phone,))
            tagged_phones = (
                folded_phone
                if get_language_tag(folded_phone)
                else set_language_tag(folded_phone, get_language_tag(phone))
                for folded_phone in folded
            )
            return tuple(
                chain.from_iterable(project_phone(folded_phone, self.inventory) for folded_phone in tagged_phones)
            )

        return project_to_inventory

    def generate_variants(self, word: str, pronunciations: Iterable[Pronunciation]) -> list[RuleVariant]:
        """Apply the rules to a word, and project the result onto the model's phones.

        Args:
            word: The tagged word.
            pronunciations: Its pronunciations in the language of its tag.

        Returns:
            At most MAX_RULE_VARIANTS non-empty variants, the most probable first.
        """
        tag, host, rules = get_language_tag(word), get_host_tag(self.lang), self.rules
        variants = [
            variant._replace(probability=variant.probability * probability)
            for phones, probability, _ in pronunciations
            for variant in (
                rules.generate_variants(phones, tag, host) if tag != host else [RuleVariant(phones, 1.0, ())]
            )
        ]
        for rule_index in rules.find_candidate_indices(tag, SPELLING)[:1]:
            probabilities = {FALL_THROUGH: 1e-6} | dict(rules.rewrites[rule_index].iter_probabilities())
            variants = [
                RuleVariant(
                    foreign_phones, p * probabilities[FALL_THROUGH], (*applications, (rule_index, FALL_THROUGH))
                )
                for foreign_phones, p, applications in variants
            ]
            host_readings = (
                predict_tagged_pronunciations(self.lang, word, host) if HOST_READING in probabilities else []
            )
            variants += [
                RuleVariant(reading.phones, probabilities[HOST_READING], ((rule_index, HOST_READING),))
                for reading in host_readings
            ]
        variants.sort(key=lambda variant: -variant.probability)
        projected = (
            RuleVariant(tuple(chain.from_iterable(map(self._project_phone, rewritten_phones))), p, applications)
            for rewritten_phones, p, applications in variants
        )
        return [variant for variant in projected if variant.phones][:MAX_RULE_VARIANTS]

    def build_entry(self, word: str, pronunciations: Iterable[Pronunciation]) -> list[Pronunciation]:
        """Build a word's lexicon entry in the model's phones.

        Args:
            word: The tagged word.
            pronunciations: Its pronunciations in the language of its tag.

        Returns:
            The distinct variants, with probabilities relative to the most probable one and at least 0.001.
        """
        variants = self.generate_variants(word, pronunciations)
        return deduplicate_pronunciations(
            Pronunciation(phones, round(max(p / variants[0].probability, 1e-3), 4)) for phones, p, _ in variants
        )


def add_foreign_lexicon(model: Model, lang: Lang, rules: ForeignRuleSet) -> Model:
    """Add the words of a merged lang to a model.

    Args:
        model: A model of the host language.
        lang: The merged lang.
        rules: The rules for foreign pronunciations.

    Returns:
        The model with tagged words. Its existing entries are retained, except in the languages that have rules.
    """
    host, model_lang = get_host_tag(lang), model.lang
    model = model.extend_phone_set(map(strip_language_tag, lang.phones))

    def tag_host_word(word: str) -> str:
        return (
            word
            if model_lang.languages or word == UNKNOWN_WORD or is_non_speech_token(word)
            else set_language_tag(word, host)
        )

    folds = lang.folds | {
        phone if get_language_tag(phone) else set_language_tag(phone, host): replacement
        for phone, replacement in model_lang.folds.items()
    }
    origins = lang.origins | {tag_host_word(word): origin for word, origin in model_lang.origins.items()}
    merged = replace(lang, languages=lang.languages | model_lang.languages, folds=folds, origins=origins)
    pronouncer = ForeignPronouncer(merged, rules, model.acoustic.lexicon_phones - set(NON_SPEECH))
    lexicon, rule_languages = (
        {tag_host_word(word): entry for word, entry in model_lang.lexicon.items()},
        {r.language for r in rules.rewrites},
    )
    for word, pronunciations in lang.lexicon.items():
        if word not in lexicon or get_language_tag(word) in rule_languages:
            lexicon[word] = pronouncer.build_entry(word, pronunciations) if get_language_tag(word) else pronunciations
    words = replace(model.words, words=tuple(w if is_tag(w) else tag_host_word(w) for w in model.words.words))
    return replace(
        model, words=words, lang=replace(merged, lexicon={w: entry for w, entry in lexicon.items() if entry})
    )
