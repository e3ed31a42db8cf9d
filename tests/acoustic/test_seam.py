"""A toy model that shares no code with the mixtures: each phone is a pure tone, with one state and 20 ms frames."""

from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np
import pytest
from scipy.special import log_softmax

import xenophone
from xenophone.acoustic.model import AcousticModel
from xenophone.acoustic.model_directory import Model, SearchWeights
from xenophone.acoustic.scorer import Scorer, wrap_score_table
from xenophone.features.frontend import FrontEnd
from xenophone.files.errors import InputError
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.language.wordgraph import word_loop
from xenophone.phonetics.symbols import NON_SPEECH

RATE, PHONE_SECONDS = 8000, 0.1
TONE_HZ = {"a": 400, "i": 900, "u": 1400, "m": 1900, "s": 2400, "o": 2900}
PHONES = (*NON_SPEECH, *"aiums")


@dataclass(frozen=True)
class SpectrumFrontEnd(FrontEnd, type_name="toy spectra"):
    rate: int = RATE
    shift, width = 160, 81

    def compute_features(self, samples):
        blocks = samples[: len(samples) // self.shift * self.shift].reshape(-1, self.shift)
        return np.log10(np.abs(np.fft.rfft(blocks)) + 0.1).astype(np.float32)

    def compute_levels(self, frames):
        return 20 * frames.max(axis=1)


@dataclass(frozen=True)
class ToneScorer(Scorer, type_name="toy tones"):
    bins: np.ndarray

    @property
    def state_count(self):
        return len(NON_SPEECH) + len(self.bins)

    def prepare_scoring(self, frames):
        non_speech_scores = np.tile([0.2, -1, -1], (len(frames), 1))
        return wrap_score_table(log_softmax(3 * np.hstack([non_speech_scores, frames[:, self.bins]]), axis=1))


@dataclass(frozen=True)
class ExtensibleToneScorer(ToneScorer, type_name="toy tones of any phone"):
    describes_phones = True

    def extend_phone_set(self, phones):
        return ExtensibleToneScorer(np.append(self.bins, [TONE_HZ[phone] // 50 for phone in phones]))


def synthesise(text):
    """A space is a pause as long as a phone."""
    times = np.arange(round(PHONE_SECONDS * RATE)) / RATE
    samples = np.concatenate([0.3 * np.sin(2 * np.pi * TONE_HZ.get(phone, 0) * times) for phone in text])
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))


def build_recogniser(scorer_class=ToneScorer, blank=False, words=("mas", "si", "um")):
    bins = np.array([TONE_HZ[phone] // 50 for phone in PHONES[len(NON_SPEECH) :]])
    lang = Lang("de", {word: [Pronunciation(tuple(word))] for word in words}, g2p=False)
    acoustic = AcousticModel.create_context_free(SpectrumFrontEnd(), PHONES, scorer_class(bins), blank)
    return xenophone.Recogniser(Model(acoustic, lang, word_loop(words), SearchWeights(1.0, 0.5)))


@pytest.mark.parametrize("blank", [False, True])
def test_transcribe_returns_words_times_and_rejections(blank):
    result = build_recogniser(blank=blank).transcribe(synthesise("  si  masum  "), RATE)
    assert result.text == "si mas um" and result.confidence > 0.9
    assert [time for word in result.timed[1:] for time in word[1:3]][:3] == pytest.approx([0.6, 0.9, 0.9], abs=0.001)
    commands = build_recogniser(blank=blank).listening_for(["si", "mas"])
    assert [commands.transcribe(synthesise(text), RATE).text for text in (" mas ", " usum ")] == ["mas", ""]


def test_blank_may_follow_any_phone():
    words = ("mas", "m", "a", "s")
    assert build_recogniser(blank=True, words=words).transcribe(synthesise(" m a s "), RATE).text == "mas"
    assert build_recogniser(blank=False, words=words).transcribe(synthesise(" m a s "), RATE).text == "m a s"


def test_align_returns_the_start_of_each_phone():
    aligned = build_recogniser().align(synthesise("  si  masum  "), "si mas um", RATE)
    assert [phone.phone for phone in aligned.phones] == list("simasum")
    assert [phone.start for phone in aligned.phones] == pytest.approx([0.2, 0.3, 0.6, 0.7, 0.8, 0.9, 1.0], abs=0.012)
    assert not aligned.doubts


def test_stream_returns_partial_results_and_then_a_final_one_for_each_utterance():
    stream, samples = build_recogniser().stream(), synthesise(f"    si mas{' ' * 12}um{' ' * 12}")
    results = [result for chunk in np.array_split(samples, 50) for result in stream.feed(chunk)]
    assert [result.text for result in results if result.final] == ["si mas", "um"]
    assert [is_final for is_final, _ in groupby(result.final for result in results)] == [False, True, False, True]
    assert [result.start for result in results if result.final] == pytest.approx([0.4, 2.2], abs=0.03)
    assert not stream.close()


def test_long_recording_is_segmented_at_pauses():
    result = (
        build_recogniser().listening_for(["si", "mas"]).transcribe(synthesise(f"si{' ' * 8}mas{' ' * 27}" * 50), RATE)
    )
    assert result.words == ("si", "mas") * 50
    assert [word.start for word in result.timed[::2]] == pytest.approx(4.0 * np.arange(50), abs=0.03)


def test_modulated_noise_is_rejected_unless_the_threshold_is_zero():
    noise = np.random.default_rng(0).normal(0, 3e-3, 2 * RATE) * np.hanning(2 * RATE) * 3
    assert build_recogniser().transcribe(noise, RATE).rejected
    assert build_recogniser().listening_for(reject=0).transcribe(noise, RATE).words


def test_ported_model_transcribes_after_saving_and_exporting(tmp_path):
    build_recogniser().port("es", ["misa", "suma"]).save(tmp_path / "directory")
    Model.load(tmp_path / "directory").export(tmp_path / "file")
    for name in "directory", "file":
        spanish = xenophone.load(tmp_path / name)
        assert [spanish.transcribe(synthesise(f" {word} "), RATE).text for word in ("suma", "misa")] == ["suma", "misa"]


@pytest.mark.parametrize("blank", [False, True])
def test_only_a_scorer_that_describes_phones_accepts_unseen_phones(blank):
    words, samples = ("mos", "mas"), synthesise(" mos mas ")
    assert build_recogniser(ExtensibleToneScorer, blank, words).transcribe(samples, RATE).text == "mos mas"
    assert [
        phone.phone
        for phone in build_recogniser(ExtensibleToneScorer, blank, words).align(samples, "mos mas", RATE).phones
    ] == list("mosmas")
    with pytest.raises(InputError, match="uses the phone o, which is not in the model"):
        build_recogniser(ToneScorer, blank, words).transcribe(samples, RATE)


def test_load_names_an_unknown_component_type(tmp_path):
    model = build_recogniser().model
    unknown_scorer = type("UnknownScorer", (ToneScorer,), {"type_name": "os.system"})(model.acoustic.scorer.bins)
    replace(model, acoustic=replace(model.acoustic, scorer=unknown_scorer)).save(tmp_path)
    with pytest.raises(InputError, match='unknown type "os.system"'):
        Model.load(tmp_path)
