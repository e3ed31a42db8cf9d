from recipe_runs import assert_up_to_date, read_error_rates, run_recipe

from xenophone.acoustic.gmm.mixtures import get_mixtures
from xenophone.acoustic.model_directory import Model
from xenophone.corpora.datadir import read_data_dir
from xenophone.files.audio import read_audio
from xenophone.recognition.streaming import Stream

TINY = ["--speakers", "8", "--utterances", "6", "--test-speakers", "3", "--conditions", "0 80", "--iterations", "5"]
TINY += ["--leaves", "200", "--gaussians", "400", "--commands-fr", "", "--methods", "bic alphabets robust"]


def test_recipe_produces_tables_and_bilingual_streaming_export(tmp_path):
    run_recipe("incar", tmp_path, *TINY)
    assert_up_to_date("incar", tmp_path, *TINY)
    rates = read_error_rates(tmp_path)
    assert max(rates["both", f"digits_{language}+closed_one"] for language in ("de", "fr")) < 33
    assert rates["mono_de", "commands_de"] < 40 and rates["both", "commands_de"] < 50
    assert max(rates["joined", f"digits_{language}+closed_one"] for language in ("de", "fr")) < 36
    assert len(get_mixtures(Model.load(tmp_path / "exp/joined").acoustic).weights) <= 400
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert all(f"Published, Table {number}" in report for number in range(1, 6))
    own, reduced = (Model.load(tmp_path / "exp" / system).lang.phones for system in ("lda_mono_de", "both"))
    assert "aʊ" in own and "aʊ" not in reduced and "aʊ" in Model.load(tmp_path / "exp/detailed").lang.phones
    assert "The same, reduced alphabet" in (tmp_path / "RESULTS.md").read_text(encoding="utf-8")

    stream = Stream(Model.load(tmp_path / "export/robust.xen"), threshold=0)
    for language in "de", "fr":
        samples = read_audio(read_data_dir(tmp_path / f"data/digits_{language}")[0].audio)[0]
        last = (stream.feed(samples) + stream.close())[-1]
        assert (last.language, len(last.tags)) == (language, len(last.words))
