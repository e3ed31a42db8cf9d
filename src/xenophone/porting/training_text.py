"""Adds a port's text and transcripts to the trigram counts of earlier ports."""

import zlib
from collections.abc import Iterable, Sequence

from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import Utterance
from xenophone.language.lexicon.lang import Pronouncer
from xenophone.language.trigram_counts import TrigramCounts, parse_sentence_rows
from xenophone.porting.transcript_records import (
    group_by_recording,
    is_replaced,
    locate_transcript,
    read_record,
    write_record,
)

# SENTENCES_FILE knows a recording only by name, so a correction must also resemble the sentence that it replaces.
MIN_CORRECTION_SIMILARITY = 0.6


def update_counts(
    model: Model, text: Iterable[str], utterances: Sequence[Utterance], held_out: Sequence[Utterance] = ()
) -> tuple[TrigramCounts, set[str]]:
    """Combine the model's training text with new text and transcripts.

    Args:
        model: The model to build on, with the lang that normalises `text`.
        text: Typed sentences. Those that the model has counted already are not counted again.
        utterances: Transcribed speech. A transcript replaces earlier ones of the same speech.
        held_out: Speech whose earlier transcripts are removed and not replaced.

    Returns:
        The new counts, and the words of the model's earlier training text.
    """
    pronouncer, counts = Pronouncer(model.lang), TrigramCounts.from_files(model.files)
    rows = parse_sentence_rows(model.files)
    earlier_words = counts.get_vocabulary().union(*(pronouncer.normalise_sentence(sentence) for _, sentence in rows))
    counts.add_sentences(map(pronouncer.normalise_sentence, _drop_corrected_rows(rows, [*utterances, *held_out])))

    new_segments, unreadable_utterances = group_by_recording(utterances)
    held_out_segments = group_by_recording(held_out)[0]
    for key in new_segments.keys() | held_out_segments.keys():
        replacements, retained_segments = new_segments[key] | held_out_segments[key], []
        for segment in read_record(counts.recordings, key):
            if is_replaced(segment, replacements):
                counts.remove_sentences([segment.text.split()])
            else:
                retained_segments.append(segment)
        write_record(counts.recordings, key, [*retained_segments, *new_segments[key]])
    counts.merge_text([*map(pronouncer.normalise_sentence, text), *(u.words or () for u in unreadable_utterances)])
    counts.add_sentences(segment.text.split() for segments in new_segments.values() for segment in segments)
    return counts, earlier_words


def select_new_utterances(model: Model, utterances: Iterable[Utterance]) -> list[Utterance]:
    """Return the utterances whose speech no earlier port was given with the same transcript."""
    records, rows = TrigramCounts.from_files(model.files).recordings, set(parse_sentence_rows(model.files))
    counted_segments = {}

    def is_counted(utterance: Utterance) -> bool:
        if not (location := records and locate_transcript(utterance)):
            return _format_row(utterance) in rows
        key, segment = location
        if key not in counted_segments:
            counted_segments[key] = read_record(records, key)
        return is_replaced(segment, (other for other in counted_segments[key] if other.text == segment.text))

    return [utterance for utterance in utterances if not is_counted(utterance)]


def _format_row(utterance: Utterance) -> tuple[str, str]:
    """Return the utterance as a row of SENTENCES_FILE."""
    return f"{zlib.crc32(utterance.id.encode(errors='replace')):08x}", " ".join(utterance.words or ())


def _drop_corrected_rows(rows: Iterable[tuple[str, str]], utterances: Iterable[Utterance]) -> list[str]:
    """Return the sentences of the SENTENCES_FILE `rows` that none of `utterances` repeats or corrects."""
    from rapidfuzz.distance.Levenshtein import normalized_similarity

    transcripts = dict(map(_format_row, utterances))
    return [
        sentence
        for checksum, sentence in rows
        if normalized_similarity(sentence, transcripts.get(checksum, "")) < MIN_CORRECTION_SIMILARITY
    ]
