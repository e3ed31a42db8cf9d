"""Word lists for a decoding loop or a lexicon."""

from pathlib import Path

from xenophone.corpora.datadir import read_data_dir
from xenophone.files.atomic import write_lines
from xenophone.files.errors import InputError
from xenophone.phonetics.symbols import is_non_speech_token


def write_word_list(output_path: Path, data_directory: Path | None = None, language: str = "") -> None:
    """Write the words of a data directory in sorted order, or else a language's most frequent words.

    Args:
        output_path: The list to write, with one word per line.
        data_directory: The transcripts whose words are listed, without non-speech tokens.
        language: The code of the language whose words wordfreq supplies, if data_directory is None.

    Raises:
        InputError: If data_directory is None and wordfreq does not cover language.
    """
    if data_directory:
        tokens = {word for utterance in read_data_dir(data_directory) for word in utterance.words or ()}
        words = sorted(token for token in tokens if not is_non_speech_token(token))
    else:
        from xenophone.porting.common_words import list_common_words

        if not (words := list_common_words(language)):
            raise InputError(f"wordfreq has no words of the language {language}. Give it a word list or a lexicon.")
    write_lines(output_path, words)
