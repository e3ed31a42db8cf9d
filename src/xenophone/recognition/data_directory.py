"""Decode a data directory, and write the results as Kaldi's tables, CTM and N-best lists.

text            utterance and words; none if it was unreadable or rejected
closest         the best path with its tags, even if it was rejected
utt2lang        the utterance's language
confidence      its confidence, with --ctm true
ctm             recording, channel, start, duration, word and confidence, in seconds of the recording
nbest           UTTERANCE-RANK, posterior and words; the first is the one in text
vocabulary.txt  the words that could be recognised
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from xenophone.corpora.datadir import Utterance, read_data_dir, write_transcripts
from xenophone.corpora.shards import load_speech
from xenophone.files.atomic import write_lines
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding


def decode_data_directory(
    decoder: Decoder,
    data_directory: Path,
    output_directory: Path,
    session_directory: Path | None = None,
    output_tags: bool = False,
) -> None:
    """Decode a data directory and write the files that the module docstring lists.

    Args:
        decoder: The decoder.
        data_directory: The utterances to decode.
        output_directory: Receives the files.
        session_directory: A larger data directory that contains the same utterances. Each speaker's mean is then
            computed over all of it.
        output_tags: Write a grammar's tags instead of its words.
    """
    speech = load_speech(session_directory or data_directory, decoder.model.frontend)
    utterances = read_data_dir(data_directory) if session_directory else speech.utterances
    requested_ids = {utterance.id for utterance in utterances}
    shards = speech.build_shards(
        [index for index, utterance in enumerate(speech.utterances) if utterance.id in requested_ids]
    )
    results = {
        key: replace(result, words=result.tags) if output_tags else result
        for key, result in decoder.decode(shards).items()
    }
    write_results(output_directory, utterances, results, decoder.settings)
    write_lines(output_directory / "vocabulary.txt", decoder.result_builder.list_words())


def write_results(
    output_directory: Path, utterances: Sequence[Utterance], decoded_results: Mapping[str, Result], settings: Decoding
) -> None:
    """Write text, closest and utt2lang, and nbest, ctm and confidence if settings request them.

    Args:
        output_directory: Receives the files.
        utterances: All the utterances, in output order.
        decoded_results: By utterance id. A missing or rejected result gets empty lines, and so counts as deletions.
        settings: `nbest` and `ctm` select the optional files.
    """
    results = {utterance.id: decoded_results.get(utterance.id, Result(rejected=True)) for utterance in utterances}
    if settings.nbest:
        lines = (
            " ".join([f"{key}-{rank}", f"{posterior:.4g}", *words])
            for key, result in results.items()
            for rank, (words, posterior) in enumerate(result.alternatives, 1)
        )
        write_lines(output_directory / "nbest", lines)
    if settings.ctm:
        rows = sorted(
            (*u.ctm_names, u.audio.start + start, end - start, word, confidence)
            for u in utterances
            for word, start, end, confidence in results[u.id].timed
        )
        write_lines(output_directory / "ctm", ("{} {} {:.3f} {:.3f} {} {:.3f}".format(*row) for row in rows))
        write_transcripts(
            output_directory / "confidence", {key: [f"{result.confidence:.3f}"] for key, result in results.items()}
        )
    write_transcripts(output_directory / "closest", {key: result.closest for key, result in results.items()})
    write_transcripts(output_directory / "utt2lang", {key: result.language.split() for key, result in results.items()})
    write_transcripts(output_directory / "text", {key: result.words for key, result in results.items()})
