"""What `xenophone transcribe` prints and writes.

With --json, a line is an object with path, text, tags, language, final, rejected, confidence and timed words, each
with its speaker if channels were decoded separately. A file under --out that you have corrected is never replaced, and
can be read as a corpus.
"""

import json
import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from xenophone.acoustic.model_directory import Model
from xenophone.commands.options.audio import NamedRecording, format_tsv_field, iter_readable_results, list_recordings
from xenophone.files.audio import AudioSource
from xenophone.files.errors import InputError
from xenophone.rebuild.shared import SharedOutputGuard
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.recordings import Transcript, transcribe_recordings
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding

logger = logging.getLogger(__name__)


class AudioSelection(NamedTuple):
    """The channel and the audio stream to decode of each recording. Both count from 0, and None selects all."""

    channel: int | None = None
    stream: int | None = None


def transcribe_files(
    decoder: Decoder,
    audio_arguments: Sequence[str],
    selection: AudioSelection,
    same_speaker: bool,
    as_json: bool,
    output_directory: Path | None,
    outputs: SharedOutputGuard | None,
    formats: Sequence[str],
) -> None:
    """Transcribe recordings, and print their transcripts or write them to files.

    Args:
        decoder: The decoder to use.
        audio_arguments: Paths of recordings, or of directories of them.
        selection: The channel and audio stream to decode.
        same_speaker: Adapt on all the recordings together.
        as_json: Print JSON lines, even if files are written.
        output_directory: Where to write a transcript of each recording, or None to print them.
        outputs: Assigns the file names in `output_directory`.
        formats: The file formats to write.

    Raises:
        InputError: After the other recordings are done, if any could not be read.
    """
    recordings = list_recordings(audio_arguments)
    progress_label = "" if sys.stdout.isatty() and len(recordings) > 1 and not output_directory else "transcribing"
    sources = [AudioSource(item.path, channel=selection.channel, stream=selection.stream) for item in recordings]
    transcripts = transcribe_recordings(decoder, sources, same_speaker, progress_label)
    for recording, transcript in iter_readable_results(recordings, transcripts):
        if output_directory and outputs:
            _write_files(output_directory, outputs, formats, recording, selection, transcript)
        if as_json or not output_directory:
            print(_format_line(recording.path, transcript.result, as_json), flush=True)
    if output_directory:
        logger.info(
            "Transcribed %d recording%s into %s.", len(recordings), "s" * (len(recordings) != 1), output_directory
        )


def print_live_results(
    model: Model, settings: Decoding, use_microphone: bool, sample_rate: int, selection: AudioSelection, as_json: bool
) -> None:
    """Print each utterance from the microphone or standard input as soon as it ends.

    Args:
        model: The model to decode with.
        settings: The settings of the search.
        use_microphone: Record from the microphone until interrupted, and not from standard input.
        sample_rate: The sample rate in Hz of raw standard input; 0 takes the model's.
        selection: The channel and audio stream of standard input to decode.
        as_json: Print JSON lines, including partial and rejected results.

    Raises:
        InputError: If the audio cannot be read, or standard input is a terminal.
    """
    from xenophone.files.microphone import record_microphone
    from xenophone.files.pipes import read_pipe
    from xenophone.recognition.live_channels import MultichannelStream

    if not use_microphone and sys.stdin.isatty():
        raise InputError("- reads audio from standard input. Pipe a recording into the command, or give --mic.")
    sample_rate = sample_rate or model.acoustic.frontend.rate
    sample_rate, chunks = (
        record_microphone() if use_microphone else read_pipe(sys.stdin.buffer, sample_rate, *selection)
    )
    stream = MultichannelStream(model, sample_rate, settings, partial_results=as_json)

    def iter_results() -> Iterator[Result]:
        with suppress(*[KeyboardInterrupt] * use_microphone):
            for chunk in chunks:
                yield from stream.feed(chunk)
        yield from stream.close()

    for result in iter_results():
        if as_json or (result.final and result.words):
            print(_format_line("-", result, as_json), flush=True)


def _write_files(
    directory: Path,
    outputs: SharedOutputGuard,
    formats: Sequence[str],
    recording: NamedRecording,
    selection: AudioSelection,
    transcript: Transcript,
) -> None:
    from xenophone.reporting.transcripts import TRANSCRIPT_FORMAT_SUFFIXES, write_transcript

    suffixes = [TRANSCRIPT_FORMAT_SUFFIXES[name] for name in formats]
    description = " ".join(f"{name}={index}" for name, index in selection._asdict().items() if index is not None)
    stem = outputs.assign_name(recording.name, suffixes, recording.path, selection=description)
    for suffix in suffixes:
        write_transcript(directory / (stem + suffix), Path(recording.path), transcript.seconds, transcript.segments)


def _format_line(path: str, result: Result, as_json: bool) -> str:
    if not as_json:
        return f"{format_tsv_field(path)}\t{result.text}"
    timed_words = [
        {name: value if name == "word" else round(value, 3) for name, value in word._asdict().items()}
        | ({"speaker": utterance.speaker, "channel": utterance.channel} if utterance.speaker else {})
        for utterance in result.parts or [result]
        for word in utterance.timed
    ]
    fields = {name: getattr(result, name) for name in ("text", "tags", "language", "final", "rejected")}
    content = {"path": path, **fields, "confidence": round(result.confidence, 3), "words": timed_words}
    return json.dumps(content, ensure_ascii=False)
