import subprocess
import sys
from pathlib import Path

import espeakng_loader
import numpy as np
import pytest

from xenophone.corpora.datadir import read_data_dir
from xenophone.corpora.generate.accent import AccentSimulator
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.prompts import list_inventory_words, read_prompts
from xenophone.corpora.generate.recording import RecordingSimulator
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.corpora.generate.speakers import generate_speaker
from xenophone.corpora.synthetic import is_synthetic
from xenophone.features.snr import compute_frame_powers
from xenophone.files.errors import InputError
from xenophone.files.resources import ROOT


def run_generate_corpus(*arguments):
    subprocess.run([sys.executable, ROOT / "local/generate_corpus.py", *arguments], check=True)


def test_generated_audio_is_independent_of_job_count(tmp_path):
    def generate_audio(name, *options):
        run_generate_corpus(
            "--language",
            "de",
            "--speakers",
            "6",
            "--utterances",
            "3",
            "--marks",
            "0.5",
            *options,
            tmp_path / name,
        )
        return [Path(u.audio.location).read_bytes() for u in read_data_dir(tmp_path / name)]

    single_job_audio = generate_audio("a", "--nj", "1")
    assert single_job_audio == generate_audio("b", "--nj", "4")
    assert len({*single_job_audio, *generate_audio("c", "--seed", "1")}) == 36
    assert is_synthetic(tmp_path / "a")


def test_splits_have_disjoint_speakers_and_unseen_test_voices():
    train, dev, test = (
        [generate_speaker(GenerationSettings(), split, index) for index in range(60)]
        for split in ("train", "dev", "test")
    )
    assert len({(speaker.id, speaker.formant_scale) for speaker in train + dev + test}) == 180
    assert not {speaker.voice_variant for speaker in train + dev} & {speaker.voice_variant for speaker in test}
    variants = {path.name for path in Path(espeakng_loader.get_data_path(), "voices/!v").iterdir()}
    assert {speaker.voice_variant for speaker in train + test} <= variants  # eSpeak ignores an unknown one


def test_generate_reads_text_in_order_and_keeps_language_tags(tmp_path):
    (tmp_path / "text").write_text("Zeige „Blues@en Brothers@en“!\n\n...\nUm 8 Uhr.\n", encoding="utf-16")
    options = ["--language", "de_DE", "--speakers", "1", "--utterances", "3", "--in-order", "true"]
    run_generate_corpus(*options, "--text", tmp_path / "text", tmp_path / "out")
    transcripts = [" ".join(u.words) for u in read_data_dir(tmp_path / "out")]
    assert transcripts == ["zeige blues@en brothers@en", "um acht uhr", "zeige blues@en brothers@en"]


def test_generate_samples_sentences_from_grammar(tmp_path):
    (tmp_path / "g.gram").write_text("#JSGF V1.0;\ngrammar g;\npublic <c> = Radio (an | aus) {tag};\n")
    run_generate_corpus("--language", "de", "--speakers", "1", "--grammar", tmp_path / "g.gram", tmp_path / "out")
    assert {u.words for u in read_data_dir(tmp_path / "out")} == {("radio", "an"), ("radio", "aus")}


@pytest.mark.parametrize(("text", "message"), [("ja\nfoo@qq", ":2: Unknown language"), ("?!", "no words")])
def test_read_prompts_rejects_invalid_text(tmp_path, text, message):
    (tmp_path / "text").write_text(text)
    with pytest.raises(InputError, match=message):
        read_prompts(tmp_path / "text", "de")


def test_language_without_word_list_requires_text(tmp_path):
    with pytest.raises(InputError, match="--text"):
        generate_data_dir(tmp_path, GenerationSettings("cy", 1), DataSetSettings())
    assert (
        len(generate_data_dir(tmp_path, GenerationSettings("cy", 1), DataSetSettings(utterances=2), [("bore", "da")]))
        == 2
    )


def test_accent_replaces_foreign_phones_at_speaker_specific_rate():
    simulator = AccentSimulator("de", list_inventory_words("de", []), mispronunciation_rate=0)

    def list_espeak_inputs(accent, speaker_index=0):
        speaker = generate_speaker(GenerationSettings("de", accent=accent), "train", speaker_index)
        return [simulator.format_espeak_input(["think@en"], speaker, np.random.default_rng(seed)) for seed in range(40)]

    assert set(list_espeak_inputs(0)) == {"[[_^_en T|'I|N|k _^_de]]"}
    assert set(list_espeak_inputs(1)) <= {"[[s|'I|N|k]]", "[[f|'I|N|k]]"}
    unchanged_counts = [
        sum("T" in espeak_input for espeak_input in list_espeak_inputs(0.5, speaker_index))
        for speaker_index in range(12)
    ]
    assert min(unchanged_counts) < 12 and max(unchanged_counts) > 28


def test_annotations_change_frame_levels():
    generation = GenerationSettings("de", variability=0, slips=0, noise=("white",), snr_range=(35,))
    simulator = RecordingSimulator.from_prompts(generation, [], 8000, True)
    speaker = generate_speaker(generation, "train", 1)

    def compute_levels(text):
        powers = compute_frame_powers(simulator.synthesise_prompts(speaker, {"take": tuple(text.split())})[0], 8000)
        return 10 * np.log10(powers / powers.max())

    baseline = compute_levels("banane")
    assert max(baseline[0], baseline[-1]) < -33
    assert compute_levels("~banane")[0] > -25
    assert compute_levels("banane~")[-1] > -25
    assert compute_levels("[sta] banane")[0] > -25
    for text in "[spk] banane", "banane [int]", "[fil] banane", "banane **":
        assert (compute_levels(text) > -28).sum() > (baseline > -28).sum() + 1
