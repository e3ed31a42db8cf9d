"""A toy encoder family at 8 kHz, with 16 ms frames of 65 values. Each phone is a pure tone."""

import json
from dataclasses import dataclass

import numpy as np
import pytest
import soundfile

import xenophone
from xenophone.acoustic.model_directory import Model
from xenophone.acoustic.neural.encoders import Encoder
from xenophone.corpora.datadir import Utterance, read_data_dir, write_data_dir
from xenophone.files.audio import AudioSource
from xenophone.language.lexicon.entries import Pronunciation
from xenophone.language.lexicon.lang import Lang
from xenophone.training.neural import head_training
from xenophone.training.neural.encoded import INDEX_FILE, encode_data_directory, read_encoded_clips
from xenophone.training.neural.fitting import FittingSettings, fit_head
from xenophone.training.neural.settings import EncodingSettings, HeadSettings

FILE_RATE, PHONE_SECONDS = 16000, 0.05
TONE_HZ = dict(zip("aiumsoeplt", range(350, 3850, 350), strict=True))
TRAINING_WORDS = ("mas", "si", "um", "lot", "pe", "tul", "ila", "epo", "so", "met", "pi", "au")


@dataclass(frozen=True)
class SpectrumEncoder(Encoder, type_name="toy spectrum encoder", model_type="toy-spectrum"):
    sample_rate, frame_shift, frame_offset, output_dim = 8000, 128, 64, 65

    floor: float

    @classmethod
    def from_repository(cls, repository, name, layers):
        return cls(name, "", layers, repository.config["floor"])

    def encode_window(self, samples, frame_count):
        frames = np.pad(samples, (0, frame_count * self.frame_shift - len(samples))).reshape(frame_count, -1)
        return np.log(np.abs(np.fft.rfft(frames)) + self.floor).astype(np.float32)


def synthesise(text):
    """A space is a pause as long as a phone."""
    times = np.arange(round(PHONE_SECONDS * FILE_RATE)) / FILE_RATE
    samples = np.concatenate([0.3 * np.sin(2 * np.pi * TONE_HZ.get(phone, 0) * times) for phone in text])
    return samples + np.random.default_rng(0).normal(0, 1e-3, len(samples))


def train_model(encoder_directory, work_directory, output_directory, settings, copies=(0,)):
    encode_data_directory(
        work_directory / "data", output_directory / "encoded", EncodingSettings(str(encoder_directory), (1,), copies)
    )
    inputs = [work_directory / "data"], [work_directory / "lang"], [output_directory / "encoded"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(head_training, "get_job_count", lambda: 1)  # PyTorch's threads spin, which slows parallel tests
        head_training.train_head(*inputs, output_directory / "model", settings)
    return xenophone.load(output_directory / "model")


@pytest.fixture(scope="module")
def work_directory(tmp_path_factory):
    directory, rng, utterances = tmp_path_factory.mktemp("tones"), np.random.default_rng(0), []
    for index in range(48):
        words, path = tuple(rng.choice(TRAINING_WORDS, 2).tolist()), directory / f"{index}.wav"
        soundfile.write(path, synthesise(f" {' '.join(words)} "), FILE_RATE)
        utterances.append(Utterance(f"s{index % 3}-{index}", f"s{index % 3}", AudioSource(str(path)), words))
    write_data_dir(directory / "data", utterances)
    Lang("de", {word: [Pronunciation(tuple(word))] for word in TRAINING_WORDS}).save(directory / "lang")
    (directory / "config.json").write_text(json.dumps({"model_type": "toy-spectrum", "floor": 0.1}))
    return directory


@pytest.fixture(scope="module")
def recogniser(work_directory):
    settings = HeadSettings(128, 16, 1, updates=350, batch_frames=300, learning_rate=0.004, dropout=0.05, masking=0.0)
    return train_model(work_directory, work_directory, work_directory, settings, copies=(0, 1))


def test_training_uses_the_encoders_rate_shift_and_width(recogniser, work_directory):
    encoder, clips = read_encoded_clips(work_directory / "encoded")
    frontend = recogniser.model.acoustic.frontend
    assert frontend.encoder == encoder == SpectrumEncoder(str(work_directory), "", (1,), 0.1)
    assert (frontend.rate, frontend.shift) == (8000, 128)
    seconds = soundfile.info(work_directory / "0.wav").duration
    assert clips[0].dequantise_frames().shape == (np.ceil(seconds / 0.016), 65)


def test_ported_model_saves_loads_and_transcribes(recogniser, tmp_path):
    recogniser.port("es", ["misa", "suma"]).save(tmp_path / "directory")
    Model.load(tmp_path / "directory").export(tmp_path / "file")
    for name in "directory", "file":
        ported = xenophone.load(tmp_path / name)
        for word in "suma", "misa":
            assert ported.transcribe(synthesise(f"  {word}  "), FILE_RATE).text == word


def test_word_times_survive_silence_skipping(recogniser):
    result = recogniser.port("es", ["misa", "suma"]).listening_for(loop=["misa", "suma"])
    result = result.transcribe(synthesise(f"{' ' * 20}{'misa suma ' * 3}{' ' * 50}suma  "), FILE_RATE)
    assert result.text == "misa suma " * 3 + "suma"
    assert [word.start for word in result.timed] == pytest.approx([1, 1.25, 1.5, 1.75, 2, 2.25, 5], abs=PHONE_SECONDS)


def test_fine_tuning_learns_permuted_phones(recogniser, work_directory):
    permutation = str.maketrans("aiums", "iuasm")
    lexicon = {word: [Pronunciation(tuple(word.translate(permutation)))] for word in TRAINING_WORDS}
    model = Model(recogniser.model.acoustic, Lang("de", lexicon), weights=recogniser.model.weights)
    fitted_model = fit_head(
        model, read_data_dir(work_directory / "data"), FittingSettings(batch_frames=200, epoch_count=12, dropout=0.05)
    )
    samples, texts = synthesise("  mas um si  "), []
    for each in model, fitted_model:
        texts.append(xenophone.Recogniser(each).listening_for(loop=TRAINING_WORDS).transcribe(samples, FILE_RATE).text)
    assert texts[0] != texts[1] == "mas um si"


def test_w2v_bert_output_trains_a_head(w2v_bert_directory, work_directory, cache_directory, tmp_path):
    trained = train_model(w2v_bert_directory, work_directory, tmp_path, HeadSettings(16, 16, 1, updates=2))
    frontend = trained.model.acoustic.frontend
    assert frontend.encoder.max_left_distance == 20
    assert frontend.compute_features(synthesise("misa")).shape == (10, 16 + 16 + 1)  # hidden, projection, level


def test_index_without_an_encoder_type_is_read_as_whisper(tmp_path):
    stored = {"name": "openai/whisper-tiny", "checksum": "0", "layers": [3, 4], "quantised": True}
    (tmp_path / INDEX_FILE).write_text(json.dumps({"encoder": stored, "shards": []}))
    encoder, _ = read_encoded_clips(tmp_path)
    assert (encoder.type_name, encoder.layers) == ("neural/encoder", (3, 4))
