"""The prompts of SpeechDat calls, by corpus code."""

import re
import string
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle

from numpy.random import Generator

from xenophone.corpora.generate import prompts as prompt_sources
from xenophone.corpora.generate.prompts import Prompt
from xenophone.corpora.generate.recording import add_random_annotation
from xenophone.corpora.generate.settings import GenerationSettings, SpeechDatSettings
from xenophone.corpora.seeding import create_named_rng
from xenophone.files.errors import InputError, quote_text

_ITEM_NUMBERS = string.digits[1:] + string.ascii_uppercase


def expand_item_codes(items: Sequence[str]) -> list[str]:
    """Expand item counts to corpus codes.

    Args:
        items: Letters with counts: `Q2` gives Q1 and Q2. After 9 come letters, since a code has two characters.

    Returns:
        The distinct codes, sorted.

    Raises:
        InputError: If `items` is empty, or an item has an unknown letter or a count outside 1 to 35.
    """
    codes = []
    for item in items or [""]:
        if not (match := re.fullmatch(r"([AQIBCOSW])([1-9]\d?)", item.upper())) or int(match[2]) > 35:
            raise InputError(f"--items: {quote_text(item)} is not one of A Q I B C O S W with a count from 1 to 35.")
        codes += [match[1] + number for number in _ITEM_NUMBERS[: int(match[2])]]
    return sorted(set(codes))


def _iter_digit_permutations(digits: Sequence[str], rng: Generator) -> Iterator[Prompt]:
    while True:
        yield tuple(digits[index] for index in rng.permutation(len(digits)))


class PromptSheetGenerator:
    """Generates the prompt sheet of each session.

    Attributes:
        prompt_lists: Every possible prompt of each item letter that has a closed list.
    """

    def __init__(
        self,
        generation: GenerationSettings,
        database: SpeechDatSettings,
        prompt_table: dict[str, list[str]],
        is_allowed: Callable[[str], bool],
        sentences: Sequence[Prompt],
    ) -> None:
        """Collect the words for each type of item.

        Args:
            generation: The language, the vocabulary size and the seed.
            database: The items of a session, and the sizes of their lists.
            prompt_table: The language's table in conf/prompts.
            is_allowed: A filter on frequent words and city names.
            sentences: The prompts of the S items. If it is empty, sentences are random.
        """
        language = generation.language
        self._generation, self._annotation_probability, self._sentences = generation, database.session_marks, sentences
        self._codes = expand_item_codes(database.items)
        self._words = prompt_sources.list_frequent_words(language, generation.vocabulary, is_allowed)
        self._digits = prompt_sources.list_digit_words(language)
        rich_words = prompt_sources.list_frequent_words(
            language, database.rich_words, lambda word: len(word) > 4 and is_allowed(word)
        )
        self.prompt_lists: dict[str, list[Prompt]] = {
            "A": [(word,) for word in prompt_table["application"]],
            "Q": [(word,) for word in prompt_table["yes"] + prompt_table["no"]],
            "I": [(word,) for word in self._digits],
            "W": [(word,) for word in rich_words],
        }
        if any(code[0] == "O" for code in self._codes):
            self.prompt_lists["O"] = prompt_sources.list_city_names(language, database.cities, is_allowed)

    def iter_sheets(self, split: str) -> Iterator[dict[str, Prompt]]:
        """Generate prompt sheets endlessly.

        Args:
            split: train or test, which seeds the random numbers.

        Yields:
            One session's annotated prompts, by corpus code.
        """
        create_rng = partial(create_named_rng, "sheets", self._generation.language, self._generation.seed, split)
        sources = {
            letter: prompt_sources.iter_shuffled_prompts(prompts, create_rng(letter))
            for letter, prompts in self.prompt_lists.items()
        }
        sources["Q"] = cycle(self.prompt_lists["Q"])
        sources["B"] = _iter_digit_permutations(self._digits, create_rng("B"))
        sources["C"] = prompt_sources.iter_word_strings(self._digits, 4, 10, create_rng("C"))
        if self._sentences:
            sources["S"] = prompt_sources.iter_shuffled_prompts(self._sentences, create_rng("S"))
        else:
            sources["S"] = prompt_sources.iter_random_sentences(self._words, 5, 10, create_rng("S"))
        annotation_rng = create_rng("marks")
        while True:
            yield {
                code: add_random_annotation(next(sources[code[0]]), self._annotation_probability, True, annotation_rng)
                for code in self._codes
            }
