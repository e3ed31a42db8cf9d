"""The names that docs/reference/python.md documents. They keep working across releases, and no others are promised."""

# The names of each module. Class.member documents that member, and no members of the class but those listed.
PUBLIC_API = {
    "api": "load Recogniser",
    "recognition.result": "Result TimedWord",
    "segmentation.segment": "Segment",
    "recognition.settings": "Decoding",
    "alignment.result": "Aligned Word Phone",
    "recognition.spotting": "Hit",
    "recognition.streaming": "Stream stream_pipe",
    "segmentation.endpointing": "Endpointer",
    "recognition.online": "OnlineFrontEnd OnlineSearch",
    "files.errors": "InputError",
    "language.kneser_ney": "estimate_ngram",
    "language.ngram": "NGram",
    "language.arpa": "write_arpa",
    "language.jsgf": "read_jsgf",
    "language.sampling": "sample_sentences",
    "language.wordgraph": "word_list word_loop",
    "language.constraints": "constrained",
    "corpora.generate.datadir": "tiny_corpus",
    "parallel.pool": "configure",
    "commands.step": "Step",
    "files.atomic": "write_lines",
    "corpora.datadir": "read_data_dir Utterance.id Utterance.speaker Utterance.words read_transcripts",
    "corpora.tools": "write_derived_data_dir",
    "scoring.files": "score_files",
    "scoring.error_rates": "UtteranceScore ErrorCounts normalise_scored_words",
    "reporting.results": "collect_results pivot",
    "reporting.result_pool": "ResultPool",
    "reporting.measurements": (
        "count_gaussians read_lang measure_speech_minutes measure_symbol_agreement describe_training_overlap"
    ),
    "reporting.sections": "Section Text Table HeatMap Curve beside_published write_sections",
}


def list_public_names(module: str) -> dict[str, list[str]]:
    """List what PUBLIC_API documents of one module.

    Args:
        module: A module's name without the package's, such as "corpora.datadir".

    Returns:
        Each top-level name with its listed members. A class without any has all its public members documented.
    """
    names: dict[str, list[str]] = {}
    for entry in PUBLIC_API.get(module, "").split():
        name, *member = entry.split(".")
        names.setdefault(name, []).extend(member)
    return names
