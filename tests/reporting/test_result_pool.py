import pytest

from xenophone.corpora.datadir import Utterance, write_data_dir, write_transcripts
from xenophone.files.audio import AudioSource
from xenophone.reporting.result_pool import ResultPool
from xenophone.reporting.results import collect_results


@pytest.mark.parametrize("has_origins, speaker_count, unit", [(False, 6, "speakers"), (True, 3, "recordings")])
def test_pool_resamples_original_speakers(tmp_path, has_origins, speaker_count, unit):
    ids = [f"{speaker}{condition}" for speaker in "abc" for condition in "01"]
    data = tmp_path / "data/test"
    write_data_dir(data, [Utterance(key, key, AudioSource(f"/{key}.wav"), ("one", "two")) for key in ids])
    if has_origins:
        write_transcripts(data / "utt2origin", {key: [key[0], f"recording-{key[0]}"] for key in ids})
    write_transcripts(tmp_path / "exp/baseline/decode_test/text", dict.fromkeys(ids, ()))
    write_transcripts(tmp_path / "exp/system/decode_test/text", dict.fromkeys(ids, ("one",)))
    baseline, pool = (ResultPool([result]) for result in collect_results(tmp_path))
    assert pool.counts.deletions == 6 and pool.character_error_rate == pytest.approx(400 / 7)
    assert pool.format_error_rate() == "50.0 (50.0–50.0)"
    assert pool.format_error_ratio(baseline) == "0.50 (0.50–0.50)"
    assert list(pool.errors_by_speaker.values()) == [6 // speaker_count] * speaker_count
    assert pool.describe_test() == f"12 words in 6 utterances by {speaker_count} speakers; intervals resample {unit}."
