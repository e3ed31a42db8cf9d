import io
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
import soxr

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.corpora.shards import extract_speech_features
from xenophone.features.cepstral.mfcc import read_frontend
from xenophone.files.audio import AudioSource, read_audio
from xenophone.files.errors import InputError
from xenophone.language.wordgraph import word_list
from xenophone.recognition.decoder import Decoder
from xenophone.recognition.online import OnlineFrontEnd, OnlineSearch
from xenophone.recognition.settings import Decoding
from xenophone.recognition.streaming import Stream, stream_pipe
from xenophone.scoring.error_rates import score_transcripts
from xenophone.segmentation.endpointing import Endpointer

RATE = 16000


def generate_white_noise(seconds, amplitude=1e-3):
    return np.random.default_rng(0).normal(0, amplitude, int(seconds * RATE)).astype(np.float32)


def decode_stream(stream, samples, chunk_size=1600):
    results = [
        r for start in range(0, len(samples), chunk_size) for r in stream.feed(samples[start : start + chunk_size])
    ]
    return results + stream.close()


def filter_accepted_results(results):
    return [result for result in results if result.final and not result.rejected]


@pytest.fixture(scope="module")
def utterances(tiny_test):
    return [utterance for utterance in tiny_test if utterance.speaker == tiny_test[-1].speaker]


@pytest.fixture(scope="module")
def recording(utterances):
    """The samples of one speaker's sentences with a pause after each, and their start times."""
    clips = [np.concatenate([read_audio(utterance.audio)[0], generate_white_noise(1.0)]) for utterance in utterances]
    return np.concatenate(clips), np.cumsum([0, *map(len, clips)]) / RATE


@pytest.fixture(scope="module")
def phrases(tiny_test):
    return word_list(" ".join([*utterance.words, f"{{{utterance.id}}}"]) for utterance in tiny_test)


def test_stream_segments_sentences_with_tags_and_times(tiny_model, utterances, recording, phrases):
    results, starts = decode_stream(Stream(tiny_model, phrases), recording[0]), recording[1]
    assert [(r.words, r.tags, r.language) for r in filter_accepted_results(results)] == [
        (u.words, (u.id,), "de") for u in utterances
    ]
    for result, start, end in zip(filter_accepted_results(results), starts, starts[1:], strict=False):
        assert start - 0.1 < result.start == result.timed[0].start < result.end < end - 0.9
    assert not results[0].final
    assert results[0].words


def test_digital_silence_ends_utterance(tiny_model, utterances, phrases):
    samples = np.concatenate([np.pad(read_audio(utterance.audio)[0], RATE // 2) for utterance in utterances])
    assert [
        result.words for result in filter_accepted_results(decode_stream(Stream(tiny_model, phrases), samples))
    ] == [u.words for u in utterances]


def test_final_result_latency_matches_pause(tiny_model, recording, phrases):
    stream, samples = Stream(tiny_model, phrases, pause=0.4), recording[0]
    latencies = [
        (offset + 160) / RATE - r.end
        for offset in range(0, len(samples), 160)
        for r in filter_accepted_results(stream.feed(samples[offset:][:160]))
    ]
    assert 0.25 < np.median(latencies) < 0.55


@pytest.mark.parametrize(("system", "rate"), [("tri", RATE), ("tri", 44100), ("sat", RATE)])
def test_results_do_not_depend_on_chunk_size(tiny_system, utterances, recording, system, rate):
    stream, samples = (
        Stream(Model.load(tiny_system(system)), rate=rate, threshold=0),
        soxr.resample(recording[0], RATE, rate),
    )
    expected = decode_stream(stream, samples, len(samples))
    assert decode_stream(stream, samples, 97) == decode_stream(stream, samples, 4099) == expected
    reference, hypothesis = (
        [word for item in items for word in item.words] for items in (utterances, filter_accepted_results(expected))
    )
    assert score_transcripts({"u": reference}, {"u": hypothesis}).rate < 25


def test_stream_pipe_handles_reads_that_split_a_sample(tiny_model, recording, phrases):
    class ShortReadBuffer(io.BytesIO):
        def read1(self, size):
            return self.read(333)

    stream, samples = Stream(tiny_model, phrases), (recording[0] * 32767).astype("<i2")
    assert list(stream_pipe(stream, ShortReadBuffer(samples.tobytes()))) == decode_stream(stream, samples)


def test_stream_result_matches_offline_result(tiny_model, utterances):
    """Use the front end whose noise estimate and mean a stream must compute online."""
    frontend = replace(read_frontend("robust"), rate=RATE, frame_shift_ms=10, low_hz=20)
    model = replace(tiny_model, acoustic=replace(tiny_model.acoustic, frontend=frontend))
    offline = Decoder.build(model, None, Decoding(ctm=True), 0).decode(
        extract_speech_features(utterances[:1], frontend).build_shards()
    )[utterances[0].id]
    (streamed,) = filter_accepted_results(
        decode_stream(Stream(model, threshold=0, pause=5), read_audio(utterances[0].audio)[0])
    )
    assert streamed.words == offline.words
    assert (streamed.end, streamed.confidence) == pytest.approx((offline.end, offline.confidence), abs=0.03)


def test_stream_rejects_noise_silence_and_unlisted_words(tiny_model, utterances, recording):
    stream = Stream(tiny_model, word_list([" ".join(utterances[1].words)]))
    assert decode_stream(stream, np.zeros(3 * RATE)) == decode_stream(stream, generate_white_noise(3, 0.05)) == []
    any_word = Stream(tiny_model, word_list(tiny_model.lang.lexicon))
    (burst,) = (
        r
        for r in decode_stream(
            any_word, np.concatenate([generate_white_noise(1), generate_white_noise(0.4, 0.2), generate_white_noise(1)])
        )
        if r.final
    )
    assert (burst.rejected, burst.confidence) == (True, 0)
    results = [result for result in decode_stream(stream, recording[0]) if result.final]
    assert [result.words for result in filter_accepted_results(results)] == [utterances[1].words]
    assert all(result.words == result.timed == () for result in results if result.rejected)


def test_offline_decoder_rejects_unlisted_words(tiny_model, utterances):
    shards, words = (
        extract_speech_features(utterances, tiny_model.acoustic.frontend).build_shards(),
        word_list([" ".join(utterances[1].words)]),
    )
    results = Decoder.build(tiny_model, words).decode(shards)
    assert [key for key, result in results.items() if not result.rejected] == [utterances[1].id]
    assert not any(result.rejected for result in Decoder.build(tiny_model, words, reject=0).decode(shards).values())


def test_speech_without_pauses_is_cut_in_bounded_memory(tiny_model, utterances):
    stream, samples = (
        Stream(tiny_model, longest=2, pause=1),
        np.concatenate([read_audio(u.audio)[0] for u in utterances]),
    )
    tracemalloc.start()
    sizes = []
    for _ in range(4):
        assert max(result.end - result.start for result in stream.feed(samples)) < 2.5
        sizes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert sizes[-1] - sizes[1] < samples.nbytes / 10


def test_empty_chunks_and_streams_return_no_results(tiny_model):
    stream = Stream(tiny_model, rate=48000)
    assert stream.feed([]) == stream.feed(b"") == stream.feed(np.zeros(5)) == stream.close() == stream.close() == []


@pytest.mark.parametrize(
    ("chunk", "message"),
    [(np.zeros((9, 2)), "one channel"), ([0.1, np.nan], "finite"), ([3000.0], "from -1 to 1"), ([1, 2], "int16")],
)
def test_invalid_chunks_raise_input_error(tiny_model, chunk, message):
    with pytest.raises(InputError, match=message):
        Stream(tiny_model).feed(chunk)


def test_invalid_sample_rates_raise_input_error(tiny_model):
    for rate in 0, 16, -8000, "16k":
        with pytest.raises(InputError, match="sample rate"):
            Stream(tiny_model, rate=rate)


def test_flush_is_thread_safe_during_feed(tiny_model, recording, phrases):
    stream, results = Stream(tiny_model, phrases, threshold=0), []
    with ThreadPoolExecutor(1) as thread:
        feeding = thread.submit(lambda: [r for chunk in np.array_split(recording[0], 40) for r in stream.feed(chunk)])
        while not feeding.done():
            results += stream.flush()
    final_results = sorted((r for r in results + feeding.result() + stream.close() if r.final), key=lambda r: r.start)
    assert len(final_results) >= 8 and all(
        previous.end <= following.start + 0.03 for previous, following in pairwise(final_results)
    )


def test_partial_results_can_be_switched_off_without_changing_final_results(tiny_model, recording, phrases):
    expected = [result for result in decode_stream(Stream(tiny_model, phrases), recording[0]) if result.final]
    assert decode_stream(Stream(tiny_model, phrases, partial_results=False), recording[0]) == expected


def test_stream_components_are_replaceable(tiny_model, utterances, recording, phrases):
    class ButtonEndpointer(Endpointer):
        def count_trailing_silence(self, buffer, pause_frames):
            return 0

    class TaggingSearch(OnlineSearch):
        def decode_final_utterance(self, shard, history_seconds):
            return replace(super().decode_final_utterance(shard, history_seconds), tags=("replaced",))

    components = {"endpointer": ButtonEndpointer(), "frontend_factory": OnlineFrontEnd, "search_factory": TaggingSearch}
    stream = Stream(tiny_model, phrases, **components)
    results = stream.feed(np.concatenate([read_audio(utterances[0].audio)[0], generate_white_noise(2)]))
    assert results[-1].words == utterances[0].words and not any(result.final for result in results)
    assert [(result.words, result.tags) for result in stream.close()] == [(utterances[0].words, ("replaced",))]


def test_neural_model_recomputes_features_only_for_partial_results(real_corpora, monkeypatch):
    path = real_corpora / "emodb/03/03a01Nc.flac"
    words = path.with_suffix(".lab").read_text(encoding="utf-8").split()
    model = xenophone.load("world").speaking("de").listening_for(loop=words).model
    samples = np.concatenate([read_audio(AudioSource(str(path)), RATE)[0], generate_white_noise(0.7)])
    streams = [Stream(model, partial_results=is_on) for is_on in (False, True)]
    frontend_class, calls = type(model.acoustic.frontend), []
    compute_features = frontend_class.compute_features
    monkeypatch.setattr(
        frontend_class, "compute_features", lambda *arguments: calls.append(1) or compute_features(*arguments)
    )
    (expected,) = decode_stream(streams[0], samples)
    assert len(calls) == 1
    *partials, final = decode_stream(streams[1], samples)
    assert final == expected and len(final.words) == len(words)
    assert len(partials) >= 2 and partials[-1].words[:3] == final.words[:3] and not any(r.final for r in partials)
