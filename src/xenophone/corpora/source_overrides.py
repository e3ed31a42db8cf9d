"""Overrides the reader settings of corpora that were already resolved."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from xenophone.corpora.presets import CorpusSource


def override_reader_settings(corpora: Sequence[CorpusSource], **changes: Any) -> list[CorpusSource]:
    """Copy corpora with some reader settings replaced.

    Args:
        corpora: The corpora.
        **changes: New values of ReaderSettings fields, such as part="test".

    Returns:
        The copies.
    """
    return [replace(corpus, reader_settings=replace(corpus.reader_settings, **changes)) for corpus in corpora]
