"""Every step and recipe, on a small and a large German corpus that no default was tuned on."""

from pathlib import Path

from measure import Command, Recorder, build_command, compute_speech_seconds, format_markdown_table

from xenophone.corpora.datadir import read_transcripts
from xenophone.files.atomic import write_text
from xenophone.files.resources import ROOT

CORPORA = ("emodb", "kerstin")
RECIPE = "egs/monolingual/run.sh --train corpus --language de --work recipe"

# In the order of running. Decoding covers the whole corpus, so only times mean anything here.
STEPS = {
    "prepare": "local/prepare_corpus.py --language de corpus data",
    "G2P pronunciations": "utils/prepare_lang.py --language de --data data lang",
    "validate": "utils/validate_data_dir.py --lang lang data",
    "estimate an n-gram": "steps/train_lm.py data lm.arpa",
    "perplexity": "steps/perplexity.py lm.arpa data",
    "subset": "utils/subset_data.py --minutes 2 data few",
    "combine": "utils/combine_data.py data few combined",
    "noise and telephone": "steps/simulate_channel.py --noise car --telephone true data noisy",
    "speed copies": "steps/perturb_speed.py --factors 1.1 data fast",
    "estimate SNR": "steps/estimate_snr.py noisy",
    "features": "steps/make_mfcc.py data",
    "train mono": "steps/train_mono.py data lang exp/mono",
    "align mono": "steps/align.py exp/mono data ali/mono",
    "train tri": "steps/train_tri.py data lang ali/mono exp/tri",
    "align tri": "steps/align.py exp/tri data ali/tri",
    "train LDA": "steps/train_lda_mllt.py data lang ali/tri exp/lda",
    "train LDA, speaker perturbation": "steps/train_lda_mllt.py --voice-variety 1 data lang ali/tri exp/varied",
    "train SAT": "steps/train_sat.py data lang ali/tri exp/sat",
    "train semi-continuous": "steps/train_semicontinuous.py data lang ali/tri exp/semi",
    "size by BIC": "steps/size_by_bic.py exp/tri data exp/bic",
    "decode, n-gram": "steps/decode.py --lm lm.arpa exp/tri data out/ngram",
    "decode, SAT": "steps/decode.py exp/sat data out/sat",
    "decode, semi-continuous": "steps/decode.py exp/semi data out/semi",
    "decode, CTM and N-best": "steps/decode.py --ctm true --nbest 10 exp/tri data out/ctm",
    "decode, grammar": "steps/decode.py --grammar grammar.jsgf exp/tri data out/grammar",
    "decode, phone loop": "steps/decode.py --phone-loop exp/tri data out/phones",
    "export": "steps/export_model.py --grammar grammar.jsgf exp/tri small.xen",
    "recognise with rejection": "steps/recognise.py small.xen data out/device",
    "adapt": "steps/adapt.py exp/tri data exp/adapted",
    "adapt without transcripts": "steps/adapt.py --transcripts false exp/tri data exp/self",
    "lang to port to": "utils/prepare_lang.py --language nl --data data dutch",
    "map by IPA": "steps/map_phones.py --method ipa exp/tri dutch ipa.tsv",
    "map by confusions": "steps/map_phones.py --method confusion --data data exp/tri dutch confusion.tsv",
    "map by entropy": "steps/map_phones.py --method entropy --data data exp/tri dutch entropy.tsv",
    "port": "steps/port_model.py exp/tri dutch ipa.tsv exp/ported",
    "specialise": "steps/specialise.py exp/ported data exp/specialised",
    "train tri, another's features": "steps/train_tri.py --features-of exp/lda data dutch ali/tri exp/second",
    "join": "steps/join_models.py exp/lda exp/second exp/joined",
    "decode, joined": "steps/decode.py --language-memory 20 exp/joined data out/joined",
    "score": "steps/score.py data/text out/ngram/text",
    "report": "steps/report.py recipe",
}


def _build_jobs() -> dict[tuple[str, str], Command]:
    lines = {"recipe": {"monolingual": RECIPE, "monolingual, up to date": RECIPE}, "step": STEPS}
    return {
        (interface, name): build_command(line) for interface, table in lines.items() for name, line in table.items()
    }


def _prepare_corpus(recorder: Recorder, corpora: Path, name: str, minutes: float) -> None:
    """Write WAV copies of a corpus, and a grammar of up to 100 of its words."""
    source = build_command(f"local/prepare_corpus.py --minutes {minutes} {name} source --corpora", corpora)
    recorder.run_stage("copy", source, build_command("steps/perturb_speed.py --factors 1 source corpus"))
    transcript_words = (
        word for words in read_transcripts(recorder.directory / "corpus/text").values() for word in words
    )
    words = list(dict.fromkeys(filter(str.isalpha, transcript_words)))[:100]
    write_text(recorder.directory / "grammar.jsgf", f"#JSGF V1.0;\ngrammar g;\npublic <s> = ({' | '.join(words)})+;\n")


def measure_steps(recorders: dict[str, Recorder], corpora: Path, size_fraction: float) -> str:
    """Return a table of every step's time and memory on each corpus, for which recorders has an entry."""
    jobs, header = _build_jobs(), ["Interface", "Job"]
    for name, recorder in recorders.items():
        _prepare_corpus(recorder, corpora, name, 0 if size_fraction == 1 else 2)
        header += [f"`{name}`, {compute_speech_seconds(recorder.directory / 'corpus') / 60:.0f} min: s", "MiB"]
        for key, job in jobs.items():
            recorder.run_stage(" ".join(key), job)
    rows = []
    for key in jobs:
        measurements = [recorder.stages[" ".join(key)] for recorder in recorders.values()]
        rows.append([*key, *(cell for m in measurements for cell in (f"{m.seconds:.1f}", f"{m.peak_mib:.0f}"))])
    return format_markdown_table("Every step", header, rows)


def measure_recipes(recorder: Recorder, corpora: Path | None) -> str:
    """Return a table of each recipe's time on its generated corpus and, given corpora, with its open conf."""
    rows = []
    for recipe in sorted(script.parent for script in ROOT.glob("egs/*/run.sh")):
        confs: dict[str, tuple[object, ...]] = {"default": ()}
        if corpora and (recipe / "conf/open.conf").exists():
            confs["open"] = ("--config", "conf/open.conf", "--corpora", corpora)
        for conf, flags in confs.items():
            name = f"{recipe.name}_{conf}"
            for stage in (name, f"{name}_again"):
                recorder.run_stage(stage, build_command(f"egs/{recipe.name}/run.sh --work {name}", *flags))
            first, again = recorder.stages[name], recorder.stages[f"{name}_again"]
            rows.append([recipe.name, conf, f"{first.seconds:.0f}", f"{first.peak_mib:.0f}", f"{again.seconds:.1f}"])
    return format_markdown_table("Recipes", ["Recipe", "Conf", "Seconds", "Peak MiB", "Up to date, s"], rows)
