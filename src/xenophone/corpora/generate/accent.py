"""Converts a prompt to eSpeak's input, with a speaker's mispronunciations and foreign accent."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache

from numpy.random import Generator

from xenophone.corpora.generate.speakers import SyntheticSpeaker
from xenophone.corpora.seeding import choose_random_item, create_named_rng
from xenophone.phonetics.chart import is_vowel
from xenophone.phonetics.distance import find_nearest_phones
from xenophone.phonetics.espeak import get_phoneme_table_name, list_named_phonemes, resolve_espeak_language
from xenophone.phonetics.symbols import get_language_tag, is_non_speech_token, normalise_phone, strip_language_tag

EspeakPhoneme = tuple[str, str, str]  # stress mark, eSpeak's name, IPA (empty for pauses and the like)

_PAUSE_PROBABILITY = 0.06  # after each word
_FOREIGN_MISPRONUNCIATION_FACTOR = 2  # multiplies the mispronunciation rate of replaced foreign phones


@lru_cache(maxsize=100_000)
def _list_phonemes(word: str, language: str) -> tuple[EspeakPhoneme, ...]:
    return tuple(
        (
            name[: len(name) - len(unstressed_name := name.lstrip("',%="))],
            unstressed_name,
            normalise_phone(ipa.strip("-?")),
        )
        for name, ipa in list_named_phonemes(word, language)
    )


class AccentSimulator:
    """Pronounces any word with the phonemes of one language."""

    def __init__(self, language: str, sample_words: Iterable[str], mispronunciation_rate: float) -> None:
        """Collect the language's phoneme inventory.

        Args:
            language: The speakers' native language, as an eSpeak code.
            sample_words: Native words. Phonemes that occur in them more than twice form the inventory.
            mispronunciation_rate: Probability that a native phone is replaced with a neighbour or deleted.
        """
        self._language, self._mispronunciation_rate = language, mispronunciation_rate
        counts = Counter((ipa, name) for word in sample_words for _, name, ipa in _list_phonemes(word, language) if ipa)
        self._phoneme_names = {ipa: name for (ipa, name), count in reversed(counts.most_common()) if count > 2}
        self._neighbours: dict[str, list[str]] = {}

    def _find_neighbours(self, phone: str) -> list[str]:
        """Return the nearest native vowels for a vowel, or consonants for a consonant, nearest (or itself) first."""
        if phone not in self._neighbours:
            same_class = sorted(other for other in self._phoneme_names if is_vowel(other) == is_vowel(phone))
            self._neighbours[phone] = (
                [neighbour for neighbour, _ in find_nearest_phones(phone, same_class, 3)] if same_class else []
            )
        return self._neighbours[phone]

    def _mispronounce_phone(self, phone: str, name: str, rng: Generator) -> str:
        neighbours = [neighbour for neighbour in self._find_neighbours(phone) if neighbour != phone]
        if not is_vowel(phone) and rng.random() < 0.3:
            return ""
        return self._phoneme_names[choose_random_item(neighbours, rng)] if neighbours else name

    def _format_native_word(self, word: str, mispronunciation_rate: float, rng: Generator) -> str:
        phonemes = _list_phonemes(word, self._language)
        error_mask = rng.random(len(phonemes)) < mispronunciation_rate
        if len(phonemes) < 3 or not error_mask.any():
            return word
        names = [
            stress + (self._mispronounce_phone(ipa, name, rng) if is_error and ipa else name)
            for (stress, name, ipa), is_error in zip(phonemes, error_mask, strict=True)
        ]
        return f"[[{'|'.join(filter(None, names))}]]" if any(names) else word

    def _format_foreign_word(self, word: str, language: str, speaker: SyntheticSpeaker, rng: Generator) -> str:
        """Format a foreign word. Each speaker has a fixed substitute and substitution probability per foreign phone."""
        native_table, foreign_table = get_phoneme_table_name(self._language), get_phoneme_table_name(language)
        text, current_table = "", native_table
        for stress, name, ipa in _list_phonemes(word, language):
            target_table = foreign_table if ipa else current_table
            if ipa and (nearest := self._find_neighbours(ipa)):
                speaker_rng = create_named_rng("habit", speaker.id, language, ipa)
                probability = speaker.accent + min(speaker.accent, 1 - speaker.accent) * speaker_rng.uniform(-1, 1)
                uses_second_nearest = nearest[0] != ipa and len(nearest) > 1 and speaker_rng.random() < 0.3
                if rng.random() < probability:
                    substitute = nearest[uses_second_nearest]
                    target_table, name = native_table, self._phoneme_names[substitute]
                    if rng.random() < _FOREIGN_MISPRONUNCIATION_FACTOR * self._mispronunciation_rate:
                        name = self._mispronounce_phone(substitute, name, rng) or name
            elif not ipa and current_table != foreign_table:
                continue
            text += f"|{stress}{name}" if target_table == current_table else f" _^_{target_table} {stress}{name}"
            current_table = target_table
        if not text:  # eSpeak reads the word in a third language
            return word
        return f"[[{text.strip('| ')}{'' if current_table == native_table else f' _^_{native_table}'}]]"

    def _format_token(self, token: str, speaker: SyntheticSpeaker, rng: Generator) -> str:
        word = strip_language_tag(token).strip("*~")
        language = resolve_espeak_language(get_language_tag(token) or self._language)
        if token in ("**", "<unk>"):
            vowels, consonants = (
                [n for p, n in self._phoneme_names.items() if is_vowel(p) == are_vowels] for are_vowels in (True, False)
            )
            return f"[[{'|'.join(choose_random_item(names, rng) for names in (consonants, vowels) * 3 if names)}]]"
        if token == "[fil]":
            return ", [['@:|m]],"
        if is_non_speech_token(token):
            return ""
        if language != self._language:
            return self._format_foreign_word(word, language, speaker, rng)
        return self._format_native_word(word, 0.4 if token.startswith("*") else self._mispronunciation_rate, rng)

    def format_espeak_input(self, tokens: Sequence[str], speaker: SyntheticSpeaker, rng: Generator) -> str:
        """Convert tokens to eSpeak's input, with random mispronunciations and pauses.

        Args:
            tokens: Words with SpeechDat's annotations: `*word` is mispronounced, `**` unintelligible, `[fil]` a
                hesitation.
            speaker: The speaker whose accent applies to tagged foreign words.
            rng: Random number generator.

        Returns:
            Text in which altered words are phoneme names inside `[[ ]]`.
        """
        words = filter(None, (self._format_token(token, speaker, rng) for token in tokens))
        return "".join(word + (" , " if rng.random() < _PAUSE_PROBABILITY else " ") for word in words).strip(", ")
