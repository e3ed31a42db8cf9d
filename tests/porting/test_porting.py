import shutil
from dataclasses import replace

import numpy as np
import pytest

import xenophone
from xenophone.acoustic.gmm.mixtures import Mixtures, get_mixtures
from xenophone.acoustic.model_directory import EMPTY_WORD_GRAPH, Model
from xenophone.acoustic.tree import POSITION_COUNT
from xenophone.commands.port import main
from xenophone.corpora.datadir import Utterance, read_data_dir
from xenophone.corpora.generate.datadir import generate_data_dir
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings
from xenophone.corpora.shards import extract_speech_features, load_speech
from xenophone.files.audio import AudioSource, read_audio, write_audio
from xenophone.files.errors import InputError
from xenophone.language.lexicon.lang import Lang
from xenophone.language.lexicon.settings import PronunciationSources
from xenophone.language.trigram_counts import TrigramCounts
from xenophone.language.wordgraph import word_list
from xenophone.phone_maps.ipa import build_ipa_map, count_source_phones
from xenophone.phone_maps.methods import map_phones
from xenophone.phone_maps.phone_map import PhoneMap, read_phone_map
from xenophone.phonetics.symbols import is_subword
from xenophone.porting import target_speech
from xenophone.porting.common_words import build_sample_lang
from xenophone.porting.long_utterances import split_long_utterances
from xenophone.porting.phone_mapping import port_model
from xenophone.porting.port import port_to_language
from xenophone.porting.reduction import pool_states
from xenophone.porting.settings import PortingSettings
from xenophone.porting.target_speech import adapt_to_target_speech
from xenophone.porting.word_graphs import select_list_graph
from xenophone.recognition.decoder import Decoder
from xenophone.scoring.error_rates import score_transcripts
from xenophone.training.adaptation import AdaptationData

DIGITS = ["nula", "jeden", "dva", "tri", "štyri", "päť", "šesť", "sedem", "osem", "deväť"]


@pytest.fixture(scope="module")
def source(tiny_system):
    return Model.load(tiny_system("sat"))


@pytest.fixture(scope="module")
def slovak(source, tmp_path_factory):
    """Two sets of isolated digits by the same speakers."""
    root, generation = (
        tmp_path_factory.mktemp("sk"),
        GenerationSettings(language="sk", speakers=4, variability=0.3, slips=0),
    )
    for name in "adapt", "test":
        generate_data_dir(
            root / name, generation, DataSetSettings("test", name, utterances=20), [(word,) for word in DIGITS]
        )
    return {name: load_speech(root / name, source.acoustic.frontend) for name in ("adapt", "test")}


@pytest.fixture(scope="module")
def ported(source):
    return port_to_language(source, PronunciationSources("sk"), DIGITS)


def compute_error_rate(model, speech):
    hypotheses = Decoder.build(model, word_list(DIGITS), reject=0).decode(speech.build_shards())
    return score_transcripts(
        {u.id: u.words for u in speech.utterances}, {k: h.words for k, h in hypotheses.items()}
    ).rate


def test_ported_model_recognises_after_save_and_load(ported, slovak, tmp_path):
    ported.save(tmp_path)
    loaded = Model.load(tmp_path)
    assert (
        compute_error_rate(loaded, slovak["test"]) == compute_error_rate(ported, slovak["test"]) < 25
    )  # 17.5 as measured; chance is 90
    assert all(loaded.pronounce_words(["džbán", "ľadvinka", "weekend"])[1].values())


def test_supervised_adaptation_to_same_speakers_reduces_errors(ported, slovak):
    adapted = adapt_to_target_speech(ported, AdaptationData(slovak["adapt"]))
    assert compute_error_rate(adapted, slovak["test"]) < compute_error_rate(ported, slovak["test"]) / 3


def test_untranscribed_adaptation_never_reads_transcripts(ported, slovak, monkeypatch):
    monkeypatch.setattr("xenophone.porting.target_speech.list_common_words", lambda language: ["je", "na"])
    speech = slovak["adapt"]
    bare = replace(speech, utterances=[replace(u, words=None) for u in speech.utterances])
    one, other = (
        adapt_to_target_speech(ported, AdaptationData(speech), use_transcripts=False),
        adapt_to_target_speech(ported, AdaptationData(bare)),
    )
    assert np.array_equal(get_mixtures(one.acoustic).means, get_mixtures(other.acoustic).means)
    assert not np.array_equal(get_mixtures(one.acoustic).means, get_mixtures(ported.acoustic).means)


def test_target_triphones_map_to_states_of_their_source_triphones(source, ported):
    phone_map = build_ipa_map(ported.lang.phones, count_source_phones(source))
    acoustic = port_model(source, ported.lang, phone_map).acoustic
    substitutes = np.array(
        [source.acoustic.phone_indices[phone_map.get_best_replacement(phone)[0]] for phone in acoustic.phones]
    )
    contexts = np.random.default_rng(0).integers(0, len(substitutes), (500, 3))
    units, position = [1, POSITION_COUNT, 1], np.arange(500)[:, None] % POSITION_COUNT * [0, 1, 0]
    expected = source.acoustic.tree.find_tied_states(substitutes[contexts] * units + position)
    assert np.array_equal(acoustic.tree.find_tied_states(contexts * units + position), expected)


@pytest.mark.parametrize("alternatives", ["mixtures", "variants"])
def test_phone_map_may_delete_phones(source, ported, slovak, alternatives):
    phone_map = build_ipa_map(ported.lang.phones, count_source_phones(source), "weighted")
    phone_map = phone_map.apply_overrides(PhoneMap.from_weights({"j": {(): 1}, "v": {("v",): 2, (): 1}}))
    model = port_model(source, ported.lang, phone_map, PortingSettings(alternatives, leaves=200))
    assert [len(units) for units, _ in model.acoustic.map_to_units(["v", "j", "a"])][:1] == [2]
    assert compute_error_rate(model, slovak["test"]) < 32  # 19 and 25 as measured


def test_pooling_preserves_means_and_variances():
    generator = np.random.default_rng(0)
    mixture_sets = [
        Mixtures(
            [0, 30, 40, 70], np.ones(70), generator.normal(size=(70, 4)), generator.uniform(1, 2, (70, 4))
        ).normalise_weights()
        for _ in range(2)
    ]
    state_weights = np.array([[0.5, 0.2, 0.3], [0, 1, 0]])
    for old, new in zip(mixture_sets, pool_states(mixture_sets, state_weights, np.array([6, 20])), strict=True):
        assert new.sizes[0] <= 6
        assert new.sizes[1] == 10
        old, new = old.collapsed, new.collapsed
        assert new.means == pytest.approx(state_weights @ old.means, abs=1e-4)
        assert new.variances + new.means**2 == pytest.approx(state_weights @ (old.variances + old.means**2), abs=1e-4)


def test_expert_map_overrides_ipa_map_but_not_confusion_counts(tiny_system, tiny_data, tmp_path):
    (tmp_path / "expert.txt").write_text("n m\n")
    for method, expected in ("ipa", "m"), ("confusion", "n"):
        paths = tiny_system("tri"), tiny_data / "lang", tmp_path / "map.tsv"
        map_phones(*paths, method, "one", tiny_data / "data/test", tmp_path / "expert.txt")
        assert read_phone_map(tmp_path / "map.tsv").get_best_replacement("n") == (expected,)


def test_port_adapts_to_untranscribed_recordings(tiny_model, tiny_corpus, tmp_path):
    (tmp_path / "a.wav").write_bytes(next(tiny_corpus.rglob("*.wav")).read_bytes())
    adapted = port_to_language(tiny_model, PronunciationSources(), data=tmp_path)
    assert adapted.words is tiny_model.words
    assert not np.array_equal(get_mixtures(adapted.acoustic).means, get_mixtures(tiny_model.acoustic).means)


def test_port_command_writes_model_with_language_and_words(tiny_system, tmp_path):
    (tmp_path / "words.txt").write_text("Dober dan\nhvala\n")
    main(["--language", "sl", "--words", *map(str, (tmp_path / "words.txt", tiny_system("tri"), tmp_path / "sl"))])
    assert (Lang.load(tmp_path / "sl").language, Model.load(tmp_path / "sl").words.words) == (
        "sl",
        ("Dober", "dan", "hvala"),
    )


def test_port_rejects_unknown_language(source):
    with pytest.raises(InputError, match="klingonese"):
        port_to_language(source, PronunciationSources("klingonese"), ["a"])


def test_language_without_frequency_list_covers_unlisted_phones(source):
    model = port_to_language(source, PronunciationSources("eu"), ["bai"])
    assert model.pronounce_words(["lagun"])[1]["lagun"][0].phones[:2] == ("l", "a")
    assert len(model.acoustic.phones) > 20


def test_ported_model_stores_only_given_words(ported, source):
    assert sorted(ported.lang.lexicon) == sorted(DIGITS)
    lang = build_sample_lang(ported.lang, [])
    by_map = port_model(
        source, lang, build_ipa_map(lang.phones, count_source_phones(source)), PortingSettings(keep_guesses=False)
    )
    assert not by_map.lang.lexicon and not by_map.words.words
    assert len(by_map.pronounce_words(DIGITS)[1]) == len(DIGITS)


class MislabelledAdaptationData(AdaptationData):
    """Adapts with each digit labelled as another digit."""

    def adapt_model(self, model, utterances, *rest):
        mislabelled = [replace(u, words=(DIGITS[DIGITS.index(u.words[0]) - 1],)) for u in self.all_speech.utterances]
        return AdaptationData(replace(self.all_speech, utterances=mislabelled)).adapt_model(model, utterances, *rest)


def test_harmful_adaptation_is_discarded_and_reported(ported, slovak):
    report_lines = []
    result_model = adapt_to_target_speech(
        replace(ported, reject=0.9), MislabelledAdaptationData(slovak["adapt"]), report=report_lines.append
    )
    assert (
        result_model.acoustic is ported.acoustic and result_model.words is ported.words and result_model.reject == 0.9
    )
    assert "Kept the unadapted" in report_lines[-1] and "character errors" in report_lines[-2]


@pytest.mark.parametrize(("error_count", "is_adapted"), [(8, False), (0, True)])
def test_insignificant_gain_discards_adaptation(tiny_model, tiny_test, monkeypatch, error_count, is_adapted):
    def decode_with_errors(model, recordings, utterances, settings=None):
        count = 9 if model.acoustic is tiny_model.acoustic else error_count
        reference = [word for utterance in utterances for word in utterance.words]
        return [(reference, [f"{word}x" if index < count else word for index, word in enumerate(reference)])]

    monkeypatch.setattr(target_speech, "_decode_utterances", decode_with_errors)
    report_lines = []
    result_model = adapt_to_target_speech(
        tiny_model, AdaptationData.from_utterances(tiny_model, tiny_test), report=report_lines.append
    )
    assert (result_model.acoustic is not tiny_model.acoustic) == is_adapted
    assert any("may be chance" in line for line in report_lines) != is_adapted


def test_wrong_transcript_is_reported_first(tiny_model, tiny_corpus, tmp_path):
    shutil.copytree(tiny_corpus, tmp_path, dirs_exist_ok=True)
    (wrong_transcript := sorted(tmp_path.rglob("*.lab"))[3]).write_text("ein ganz anderer satz steht hier")
    report_lines = []
    port_to_language(tiny_model, PronunciationSources(), data=tmp_path, report=report_lines.append)
    assert "worst" in report_lines[0] and wrong_transcript.stem in report_lines[1]


def test_text_gives_subword_ngram_and_later_port_extends_it(tiny_model, tiny_test):
    sentences = [" ".join(utterance.words) for utterance in tiny_test]
    new = max(tiny_test[0].words, key=len)
    bare = xenophone.Recogniser(replace(tiny_model, words=EMPTY_WORD_GRAPH))
    first = bare.port(text=[line.replace(new, f"{new}e {new[:-1]}o") for line in sentences[:12]])
    second = first.port(text=["ein weiterer satz"])
    assert {"weiterer", f"{new}e"} <= set(second.model.words.words) and new not in second.model.words.words
    assert any(map(is_subword, second.model.words.words)) and second.model.acoustic is tiny_model.acoustic
    assert len(TrigramCounts.from_files(second.model.files).generate_sentences()) == 13


@pytest.mark.parametrize(
    ("words", "is_list"),
    [(["ja", "nein"], True), (["das haus", "ist rot"], True), (["das", "haus", "blau"], False)],
)
def test_word_list_is_retained_unless_it_is_dictionary_of_transcripts(tiny_model, words, is_list):
    transcripts = [("das", "haus", "ist", "rot"), ("das", "ist", "gut")]
    assert bool(select_list_graph(tiny_model, word_list(words), transcripts)) == is_list


def test_second_port_retains_acoustic_scorer(ported):
    again = port_to_language(ported, PronunciationSources("sk"), ["áno", "nie"])
    assert again.acoustic.scorer is ported.acoustic.scorer and again.words.words == ("áno", "nie")


def test_port_requires_words_text_or_data(source):
    with pytest.raises(InputError, match="--words, --text or --data"):
        port_to_language(source, PronunciationSources("sk"))


def test_gain_on_one_speakers_sentences_does_not_adapt_list_model(ported, source, tmp_path):
    generation = GenerationSettings(language="sk", speakers=1, vocabulary=30, variability=0.3, slips=0)
    generate_data_dir(tmp_path, generation, DataSetSettings("train", utterances=25), [])
    report_lines = []
    result_model = adapt_to_target_speech(
        ported, AdaptationData.from_data_directory(source, tmp_path), report=report_lines.append
    )
    before, after = (float(line.split()[2]) for line in report_lines if "adapting:" in line)
    assert after < before and result_model.acoustic is ported.acoustic


def test_long_recording_with_untimed_transcript_is_split_into_utterances(tiny_model, tiny_data, tmp_path):
    utterances = read_data_dir(tiny_data / "data/train")[:32]
    signals = [read_audio(utterance.audio) for utterance in utterances]
    write_audio(tmp_path / "long.wav", np.concatenate([samples for samples, _ in signals]), signals[0][1])
    reference = tuple(word for utterance in utterances for word in utterance.words)
    segments = split_long_utterances(
        tiny_model, [Utterance("long", "all", AudioSource(str(tmp_path / "long.wav")), reference)]
    )
    assert len(segments) > 8 and sum((utterance.words for utterance in segments), ()) == reference
    hypotheses = Decoder.build(tiny_model).decode(
        extract_speech_features(segments, tiny_model.acoustic.frontend).build_shards()
    )
    assert (
        score_transcripts({u.id: u.words for u in segments}, {key: h.words for key, h in hypotheses.items()}).rate < 10
    )


def test_lexicon_words_join_text_vocabulary(ported, tmp_path):
    (tmp_path / "lexicon.txt").write_text("hrad\tɦ r a t\n", encoding="utf-8")
    assert (
        "hrad"
        in port_to_language(
            ported, PronunciationSources(lexicon=tmp_path / "lexicon.txt"), text=["jeden dva"]
        ).words.words
    )
