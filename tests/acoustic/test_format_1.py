"""Models that the first release wrote, and the words that it recognised with them. The speech is synthetic.

Never regenerate these files: they represent the models that users hold.
"""

from pathlib import Path

import pytest

import xenophone
from xenophone.acoustic.model_directory import Model

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
TRAINING_SPEAKER_WORDS = "null sieben drei vier neun drei sechs sieben fünf zwei"
EXPECTED_WORDS = {
    "mixtures": {"digits": "fünf zwei acht drei", "more_digits": "drei drei fünf null"},
    "sat": {"known_voice": TRAINING_SPEAKER_WORDS, "more_digits": "drei drei vier null"},
    "semicontinuous": {"known_voice": TRAINING_SPEAKER_WORDS, "more_digits": "drei drei fünf null vier"},
    "exported.xen": {"known_voice": TRAINING_SPEAKER_WORDS, "more_digits": "drei drei vier null"},
    "ported": {"known_voice": "null zeven drie een een drie zes zeven een twee", "more_digits": "zeven een zeven null"},
    "classes": {"more_digits": "drei drei fünf null"},
}


@pytest.mark.parametrize("name", EXPECTED_WORDS)
def test_model_recognises_the_same_words_also_when_saved_again(name, tmp_path):
    stored_model = xenophone.load(FIXTURE_DIRECTORY / name)
    stored_model.save(tmp_path)
    for model in stored_model, xenophone.load(tmp_path):
        for audio_name, expected in EXPECTED_WORDS[name].items():
            # Three copies give enough speech for a reliable cepstral mean, so the words depend only on the model.
            audio = [FIXTURE_DIRECTORY / f"{audio_name}.flac"] * (3 if audio_name == "known_voice" else 1)
            assert model.listening_for(reject=0).transcribe_speaker(audio)[0].text == expected


def test_model_opens_with_all_its_files_and_settings(tmp_path):
    exported, classes = Model.load(FIXTURE_DIRECTORY / "exported.xen"), Model.load(FIXTURE_DIRECTORY / "classes")
    assert exported.reject == 0.1 and exported.acoustic.unadapted is not None
    classes.export(tmp_path / "model.xen")
    Model.load(tmp_path / "model.xen").save(tmp_path / "directory")
    for name in "rules.txt", "template.npz", "overrides.txt", "classes/title.txt":
        assert (tmp_path / "directory" / name).read_bytes() == (FIXTURE_DIRECTORY / "classes" / name).read_bytes()
