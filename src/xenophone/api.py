"""The high-level API: load a model, then transcribe, align, search, stream or port."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cached_property, wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any, Concatenate, cast

import numpy as np
from numpy.typing import NDArray

from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model
from xenophone.alignment.result import Aligned
from xenophone.arrays import Floats
from xenophone.corpora.feature_extraction import UtteranceFeatures
from xenophone.files.audio import AudioError, AudioSource
from xenophone.files.errors import InputError, name_parameters_in_errors, raise_problems
from xenophone.files.resources import WORLD_MODEL_DIRECTORY
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.word_source import WordSource
from xenophone.language.wordgraph import read_word_list, word_list, word_loop
from xenophone.parallel.pool import map_shards, use_job_count
from xenophone.rebuild.digests import compute_text_digest
from xenophone.rebuild.guard import guard_output
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.recordings import Recording, Samples, generate_segments, transcribe_recordings
from xenophone.recognition.result import Result
from xenophone.recognition.settings import Decoding
from xenophone.segmentation.segment import Segment

if TYPE_CHECKING:
    from xenophone.alignment.aligner import Aligner
    from xenophone.recognition.spotting import Hit
    from xenophone.recognition.streaming import Stream

File = str | os.PathLike[str]
Audio = File | NDArray[Any]  # samples are (n,) or (n, channels): floats from -1 to 1, or 16- or 32-bit integers
Phrases = File | Iterable[str]  # a file with one phrase per line, or the phrases themselves

MIN_SAMPLE_RATE_HZ = 4000  # for audio that is given as samples
MAX_SAMPLE_RATE_HZ = 768_000  # for audio that is given as samples
MAX_CHANNEL_COUNT = 64  # the shorter axis of a two-dimensional array of samples


def load(path: File, *, device: str = "auto", thread_count: int = 0) -> Recogniser:
    """Load a model for recognition.

    Args:
        path: A model directory, an exported model file, or the string "world" for the pretrained model.
        device: Where a neural model's encoder runs: "cpu", "gpu", or "auto" for a GPU if one starts. Mixture models
            always use the CPU.
        thread_count: The number of threads that each call uses; 0 uses every core, or the jobs given to `configure`.

    Returns:
        A recogniser with the default decoding settings. `device` and `thread_count` apply only to it and to the
        recognisers and streams that it returns, and are not saved.

    Raises:
        InputError: If `path` is not a readable model, or `device` or `thread_count` is invalid.
    """
    from xenophone.acoustic.neural.encoders.base import validate_execution_options

    validate_execution_options(device, thread_count)
    source = WORLD_MODEL_DIRECTORY if path == "world" else Path(path)
    model = _configure_encoder(Model.load(source), device=device)
    return Recogniser(model, source=source.absolute(), _thread_count=thread_count)


def _limit_threads[**Parameters, Value](
    method: Callable[Concatenate[Recogniser, Parameters], Value],
) -> Callable[Concatenate[Recogniser, Parameters], Value]:
    """Decorate a method so that it runs with its recogniser's thread count."""

    @wraps(method)
    def call_method(self: Recogniser, /, *args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
        with use_job_count(self._thread_count):
            return method(self, *args, **kwargs)

    return call_method


@dataclass(frozen=True, repr=False)
class Recogniser:
    """A model together with its decoding settings, for transcribing, aligning and searching speech.

    A recogniser is immutable, and threads can share one. Invalid input raises InputError.
    """

    model: Model  # the acoustic model, with its pronunciations and the word graph that it recognises
    decoding: Decoding = field(default_factory=Decoding)  # the settings of the search
    source: Path | None = None  # the path that the model was loaded from, which `save` never overwrites
    _input_paths: tuple[Path, ...] = ()  # the files and directories that were read to make the model
    _input_values: tuple[str, ...] = ()  # digests of the phrases that were given in memory
    _thread_count: int = 0  # for each call; 0 uses the process-wide setting

    def __repr__(self) -> str:
        """Return a summary with the model's language and sample rate."""
        return f"<Recogniser for {self.model.lang.language or 'phones'} at {self.model.acoustic.frontend.rate} Hz>"

    @name_parameters_in_errors()
    def speaking(
        self, language: str = "", *, lexicon: File | None = None, letters: File | None = None, encoding: str = "utf-8"
    ) -> Recogniser:
        """Return a recogniser that pronounces words by a language, a lexicon or a table of letters.

        A word's pronunciation comes from `lexicon`, else from `letters`, else from the G2P rules of `language`.

        Args:
            language: The language's code or name. In a language other than the model's, the model's word graph
                is dropped.
            lexicon: A file with a word and its phones on each line.
            letters: A file of spellings and their IPA.
            encoding: The character encoding of those files.

        Returns:
            A new recogniser. This one is unchanged.

        Raises:
            InputError: If the language is unknown, or a file is unreadable or invalid.
        """
        from xenophone.porting.pronunciation import apply_pronunciation_sources

        sources = PronunciationSources(
            language=language, lexicon=_to_optional_path(lexicon), letters=_to_optional_path(letters), encoding=encoding
        )
        return replace(self._add_inputs(lexicon, letters), model=apply_pronunciation_sources(self.model, sources))

    @name_parameters_in_errors()
    def listening_for(
        self,
        words: Phrases | None = None,
        *,
        loop: Phrases | None = None,
        grammar: File | None = None,
        lm: File | None = None,
        phones: bool = False,
        encoding: str = "utf-8",
        one_language: bool = False,
        reject: float | None = None,
        decoding: Decoding | None = None,
    ) -> Recogniser:
        """Return a recogniser with the same acoustic model and another word graph, threshold or decoding settings.

        Give at most one of `words`, `loop`, `grammar`, `lm` and `phones`. What is not given is retained.

        Args:
            words: Words or phrases, of which an utterance holds exactly one.
            loop: Words or phrases, of which an utterance holds any sequence.
            grammar: A JSGF grammar file.
            lm: An ARPA n-gram file.
            phones: Recognise any sequence of phones, in place of words.
            encoding: The character encoding of the files.
            one_language: With a multilingual model, restrict each utterance to one language.
            reject: The confidence, from 0 to 1, below which a result has no words. Lists and grammars have a default.
            decoding: The settings of the search.

        Returns:
            A new recogniser. This one is unchanged.

        Raises:
            InputError: If several word graphs are given, or a file is unreadable or invalid.
        """
        if sum(choice is not None for choice in (words, loop, grammar, lm)) + phones > 1:
            raise InputError("words, loop, grammar, lm and phones exclude each other. Give one of them.")
        model, word_source = (
            self.model,
            WordSource(_to_optional_path(lm), _to_optional_path(grammar), encoding=encoding),
        )
        if (phrases := _to_reusable(loop if words is None else words)) is not None:
            model = model.replace_word_graph(
                (word_loop if words is None else word_list)(_read_phrases(phrases, encoding))
            )
        elif graph := EMPTY_WORD_GRAPH if phones else word_source.read_graph(model.lang.language):
            model = model.replace_word_graph(graph, is_grammar=grammar is not None)
        if one_language:
            from xenophone.language import constraints

            model = replace(model, words=constraints.restrict_to_one_language(model.words, model.lang))
        model = model if reject is None else replace(model, reject=reject)
        return replace(self._add_inputs(phrases, grammar, lm), model=model, decoding=decoding or self.decoding)

    @_limit_threads
    def transcribe(
        self, audio: Audio, rate: int | None = None, *, channel: int | None = None, stream: int | None = None
    ) -> Result:
        """Recognise a recording.

        It is segmented at its pauses, and channels that hold different speakers are decoded separately.

        Args:
            audio: A file, or samples.
            rate: The sample rate in Hz, if `audio` is samples.
            channel: Decode only this channel, counting from 0.
            stream: Decode only this audio stream of a container, counting from 0.

        Returns:
            The words with their times and confidences. A long recording's utterances are in `parts`.

        Raises:
            InputError: If `audio` cannot be read.
        """
        (result,) = self._iter_results([_to_recording(audio, rate, channel, stream)], same_speaker=False)
        return result

    def transcribe_segments(
        self,
        audio: Audio,
        rate: int | None = None,
        *,
        channel: int | None = None,
        stream: int | None = None,
        progress: Callable[[float], object] | None = None,
        cancel: threading.Event | None = None,
    ) -> Iterator[Segment]:
        """Recognise a recording lazily, so that its first segments are available before the rest is decoded.

        Args:
            audio: A file, or samples.
            rate: The sample rate in Hz, if `audio` is samples.
            channel: Decode only this channel, counting from 0.
            stream: Decode only this audio stream of a container, counting from 0.
            progress: Called with the fraction (0 to 1) that has been decoded.
            cancel: An event that any thread can set to stop the work.

        Returns:
            An iterator of the segments that have words, ordered by start time.

        Raises:
            InputError: If `audio` cannot be read.
            concurrent.futures.CancelledError: If `cancel` is set.
        """
        segments = generate_segments(self._decoder, _to_recording(audio, rate, channel, stream), progress, cancel)
        return _iter_with_job_count(cast(Generator[Segment], segments), self._thread_count)

    @_limit_threads
    def transcribe_each(self, audio: Iterable[Audio], rate: int | None = None) -> list[Result]:
        """Recognise several recordings in parallel, each independently as `transcribe` would.

        Args:
            audio: The recordings, as files or samples.
            rate: The sample rate in Hz of those that are samples.

        Returns:
            One result for each recording, in order.

        Raises:
            InputError: If a recording cannot be read, or `audio` is a single path.
        """
        return list(self._iter_results(_to_recordings(audio, rate), same_speaker=False))

    @_limit_threads
    def transcribe_speaker(self, audio: Iterable[Audio], rate: int | None = None) -> list[Result]:
        """Recognise several recordings of one speaker, adapting on all of them together.

        This helps most where each recording is short.

        Args:
            audio: The recordings, as files or samples.
            rate: The sample rate in Hz of those that are samples.

        Returns:
            One result for each recording, in order.

        Raises:
            InputError: If a recording cannot be read, or `audio` is a single path.
        """
        return list(self._iter_results(_to_recordings(audio, rate), same_speaker=True))

    def align(self, audio: Audio, text: str, rate: int | None = None, *, strict: bool = False) -> Aligned:
        """Find the start and end times of a transcript's words and phones in a recording.

        Args:
            audio: A file, or samples.
            text: The transcript.
            rate: The sample rate in Hz, if `audio` is samples.
            strict: Assume that `text` is exact: align every word, and allow no untranscribed speech.

        Returns:
            The words and phones, with their times in seconds.

        Raises:
            InputError: If `audio` cannot be read, or cannot be aligned with `text`.
        """
        (aligned,) = self.align_each([(audio, text)], rate, strict=strict)
        if aligned.failure:
            raise InputError(f"Not aligned: {aligned.failure}. Check that the text belongs to the recording.")
        return aligned

    @name_parameters_in_errors()
    @_limit_threads
    def align_each(
        self, pairs: Iterable[tuple[Audio, str]], rate: int | None = None, *, strict: bool = False
    ) -> list[Aligned]:
        """Align several recordings with their transcripts in parallel.

        Args:
            pairs: Each recording, as a file or samples, with its transcript.
            rate: The sample rate in Hz of the recordings that are samples.
            strict: Assume that the transcripts are exact: align every word, and allow no untranscribed speech.

        Returns:
            One alignment for each pair, in order. One that could not be aligned has the reason in `failure`.

        Raises:
            InputError: If a recording cannot be read.
        """
        from xenophone.alignment.channel_selection import extract_transcribed_features

        pair_list, aligner = list(pairs), replace(self._aligner, strict=strict)

        def analyse_pair(pair: tuple[Audio, str]) -> UtteranceFeatures:
            return extract_transcribed_features(aligner, _to_recording(pair[0], rate), pair[1])

        analyses = list(map_shards(analyse_pair, pair_list, local_only=True))
        return aligner.align_texts(analyses, [text for _, text in pair_list])

    @name_parameters_in_errors()
    @_limit_threads
    def search(
        self,
        words: Phrases,
        audio: Iterable[Audio],
        rate: int | None = None,
        *,
        threshold: float = 0.5,
        cache_directory: File | None = None,
    ) -> list[list[Hit]]:
        """Find the occurrences of words or phrases in recordings.

        Args:
            words: The words or phrases to search for.
            audio: The recordings.
            rate: The sample rate in Hz of recordings that are given as samples.
            threshold: The minimum score of a hit, from 0 to 1.
            cache_directory: Stores the recordings' features, so that a later search is quick. By default nothing
                is stored.

        Returns:
            The hits of each recording.

        Raises:
            InputError: If a recording cannot be read.
        """
        from xenophone.recognition.spotting import KeywordSpotter

        spotter = KeywordSpotter.build(self.model, _read_phrases(words, "utf-8"), _to_optional_path(cache_directory))
        results = list(spotter.find_hits(_to_recordings(audio, rate), threshold))
        raise_problems([result.problem for result in results if result.problem])
        return [result.hits for result in results]

    def stream(self, rate: int | None = None, *, partial_results: bool = True) -> Stream:
        """Create a stream for live audio. Call its `feed` with each chunk, then its `close`.

        Args:
            rate: The sample rate of the chunks in Hz; by default, the model's.
            partial_results: Also give provisional results before an utterance has ended.

        Returns:
            A new stream with this recogniser's model and decoding settings.
        """
        from xenophone.recognition.streaming import Stream

        model = _configure_encoder(self.model, thread_count=self._thread_count)
        return Stream(model, None, rate, self.decoding, partial_results=partial_results)

    @name_parameters_in_errors()
    @_limit_threads
    def port(
        self,
        language: str = "",
        words: Phrases | None = None,
        data: File | None = None,
        *,
        text: Phrases | None = None,
        lexicon: File | None = None,
        letters: File | None = None,
        tier: str = "",
        encoding: str = "utf-8",
    ) -> Recogniser:
        """Port the model to another language, from a word list, text or speech of that language.

        The new model recognises one of `words`, or any sentence if `text` is given or `data` has transcripts.

        Args:
            language: The language's code or name.
            words: The word list. With `text`, or as a dictionary of the transcripts, it only adds vocabulary.
            data: A corpus with transcripts, or a directory of recordings without.
            text: Sentences of the language, for an n-gram.
            lexicon: A file with a word and its phones on each line.
            letters: A file of spellings and their IPA.
            tier: The name or pattern of the TextGrid or ELAN tiers that hold the transcripts of `data`.
            encoding: The character encoding of the files.

        Returns:
            A new recogniser. This one is unchanged.

        Raises:
            InputError: If `words`, `text` and `data` are all missing, no language is known, or an input is unreadable.
        """
        from xenophone.corpora.settings import ReaderSettings
        from xenophone.porting.files import read_sentences
        from xenophone.porting.port import port_to_language

        sources = PronunciationSources(
            language=language, lexicon=_to_optional_path(lexicon), letters=_to_optional_path(letters), encoding=encoding
        )
        words, text = _to_reusable(words), _to_reusable(text)
        phrases = [] if words is None else _read_phrases(words, encoding)
        sentences = read_sentences(Path(text), encoding) if isinstance(text, str | os.PathLike) else list(text or ())
        reading = ReaderSettings(tier=tier, encoding="" if encoding == "utf-8" else encoding)
        model = port_to_language(self.model, sources, phrases, sentences, _to_optional_path(data), reading)
        return replace(self._add_inputs(words, text, data, lexicon, letters), model=model)

    def save(self, folder: File) -> None:
        """Write a model directory that recognises the same words.

        Your edits to model.json, lang.json and lexicon.tsv in that directory are merged into the new files. A model
        there that was made from other inputs is first copied beside it, to NAME~1.

        Args:
            folder: The output directory.

        Raises:
            InputError: If `folder` overlaps the loaded model or a file that was given to `speaking`, `listening_for`
                or `port`, if a file of unknown origin is in the way, or if an edited file in it is invalid.
        """
        directory = Path(folder)
        input_paths = [*filter(None, [self.source]), *self._input_paths]
        with guard_output(directory, input_paths, self._input_values):
            self.model.save(directory)
            Model.load(directory)  # reports an invalid edit

    def _add_inputs(self, *inputs: Phrases | None) -> Recogniser:
        """Return a copy that records these inputs, which `save` must not overwrite."""
        paths, values = [*self._input_paths], [*self._input_values]
        for value in inputs:
            if isinstance(value, str | os.PathLike):
                paths.append(Path(value).absolute())
            elif value is not None:
                values.append(compute_text_digest("\n".join(value)))
        return replace(self, _input_paths=tuple(dict.fromkeys(paths)), _input_values=tuple(dict.fromkeys(values)))

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder.build(self.model, settings=replace(self.decoding, ctm=True))

    @cached_property
    def _aligner(self) -> Aligner:
        from xenophone.alignment.aligner import Aligner

        return Aligner.build(self.model)

    def _iter_results(self, recordings: list[Recording], same_speaker: bool) -> Iterator[Result]:
        for transcript in transcribe_recordings(self._decoder, recordings, same_speaker):
            if transcript.problem:
                raise AudioError(transcript.problem)
            yield transcript.result


def _configure_encoder(model: Model, **options: Any) -> Model:
    """Return the model with these field values in its encoder, or unchanged if it has no encoder."""
    frontend: Any = model.acoustic.frontend
    if not hasattr(frontend, "encoder"):
        return model
    frontend = replace(frontend, encoder=replace(frontend.encoder, **options))
    return replace(model, acoustic=replace(model.acoustic, frontend=frontend))


def _iter_with_job_count(segments: Generator[Segment], job_count: int) -> Iterator[Segment]:
    """Yield the segments. job_count applies while one is computed, and not to the caller's code in between."""
    with closing(segments):
        while True:
            with use_job_count(job_count):
                segment = next(segments, None)
            if segment is None:
                return
            yield segment


def _to_recordings(audio: Iterable[Audio], rate: int | None) -> list[Recording]:
    if isinstance(audio, str | os.PathLike):
        raise InputError("audio must be an iterable of recordings, not one path. Put the path into a list.")
    return [_to_recording(item, rate) for item in audio]


def _to_recording(audio: Audio, rate: int | None, channel: int | None = None, stream: int | None = None) -> Recording:
    if isinstance(audio, str | os.PathLike):
        return AudioSource(os.fspath(audio), channel=channel, stream=stream)
    if rate is None or not MIN_SAMPLE_RATE_HZ <= rate <= MAX_SAMPLE_RATE_HZ:
        raise InputError(
            f"Samples need their rate, from {MIN_SAMPLE_RATE_HZ} to {MAX_SAMPLE_RATE_HZ}, such as rate=16000."
        )
    samples = _convert_samples(np.asarray(audio))
    channel_count = samples.shape[1] if samples.ndim == 2 else 1
    if stream or not 0 <= (channel or 0) < channel_count:
        raise AudioError(
            f"channel={channel}, stream={stream}: the samples have 1 stream of {channel_count} channels, "
            "counting from 0."
        )
    return Samples(samples if channel is None or samples.ndim == 1 else samples[:, channel], rate)


def _to_optional_path(file: File | None) -> Path | None:
    return None if file is None else Path(file)


def _to_reusable(phrases: Phrases | None) -> Phrases | None:
    """Return phrases with an iterator, which can be read only once, turned into a list."""
    return list(phrases) if isinstance(phrases, Iterator) else phrases


def _read_phrases(phrases: Phrases, encoding: str) -> list[str]:
    return read_word_list(Path(phrases), encoding) if isinstance(phrases, str | os.PathLike) else list(phrases)


def _convert_samples(samples: NDArray[Any]) -> Floats:
    """Validate samples, and return them as float32 from -1 to 1, shape (n,) or (n, channels)."""
    if samples.dtype.kind != "f" and samples.dtype.str[1:] not in ("i2", "i4"):
        raise AudioError(f"Samples of type {samples.dtype} have no known scale. Give floats from -1 to 1, or int16.")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 0 < min(samples.shape) <= MAX_CHANNEL_COUNT):
        raise AudioError(f"The samples have the shape {samples.shape}. Give (n,) or (n, channels).")
    scale = 1 if samples.dtype.kind == "f" else 2.0 ** (1 - 8 * samples.itemsize)
    float_samples = np.multiply(samples, scale, dtype=np.float32)
    if not np.isfinite(peak := np.abs(float_samples).max(initial=0)):
        raise AudioError("The samples hold values that are not finite (NaN or infinity).")
    if (
        float_samples.ndim == 2 and float_samples.shape[1] >= float_samples.shape[0]
    ):  # some libraries put the channels first
        float_samples = float_samples.T
    return float_samples / peak if peak > 1 else float_samples
