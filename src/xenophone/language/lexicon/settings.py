"""Pronunciation settings. This module imports quickly, because command lines need it."""

from dataclasses import dataclass
from pathlib import Path

from xenophone.options import option

LEXICON_FORMATS = ("auto", "kaldi", "kaldip", "cmu", "speechdat", "mfa")


@dataclass(frozen=True)
class LexiconSettings:
    """The language, and the format of lexicons and tables of letters."""

    language: str = option("", "an ISO 639 code, an English name, or a tag such as pt-BR or und-fonipa (text in IPA)")
    lexicon_format: str = option("auto", "auto infers it from the file's name", LEXICON_FORMATS)
    phone_set: str = option("auto", "ipa, arpabet, xsampa, sampa (the language's), sampa-de…, or a table's path")
    encoding: str = option("utf-8", "the character set of the text files")


@dataclass(frozen=True)
class PronunciationSources(LexiconSettings):
    """The input of `build_lang_from_sources`. Any one of `language`, `lexicon` and `letters` is enough."""

    lexicon: Path | None = None  # a lexicon file
    letters: Path | None = None  # a table of letters

    def __bool__(self) -> bool:
        """Return whether any source is set."""
        return bool(self.language or self.lexicon or self.letters)


@dataclass(frozen=True)
class LangSettings(LexiconSettings):
    """The settings of `prepare_lang`."""

    g2p: bool = option(True, "use G2P for the words that are missing from the lexicon")
    min_phone_count: int = option(
        -1, "fold phones with fewer examples in the first --data; -1 suits the data, 0 folds none", minimum=-1
    )
