"""Settings that constrain the languages and the short words of a word graph."""

from dataclasses import dataclass

from xenophone.options import option


@dataclass(frozen=True)
class Constraints:
    """Language restrictions and word penalties for `constrained`."""

    one_language: bool = option(False, "restrict an utterance to one language, except where the grammar has {switch}")
    languages: tuple[str, ...] = option((), "allow only these of the model's languages, one in each utterance")
    short_penalty: float = option(0.0, "a word costs this much more, divided by the number of its phones")
    penalties: tuple[str, ...] = option((), "further costs of single words, such as un@fr=2")
