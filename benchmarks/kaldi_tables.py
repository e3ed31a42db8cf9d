"""Kaldi's and xenophone's measurements as Markdown tables."""

from collections.abc import Iterator, Sequence

from measure import Measurement

StageMeasurements = dict[str, Measurement]

FEATURE_STAGES = ["features_train", "features_test"]
TRIPHONE_STAGES = ["prepare", *FEATURE_STAGES, "train_mono", "align_mono", "train_tri"]
SAT_STAGES = [*TRIPHONE_STAGES, "align_tri", "train_lda", "align_lda", "train_sat"]
HEADER = ["Kaldi s", "xenophone s", "speed", "Kaldi CPU s", "xenophone CPU s"]
HEADER += ["Kaldi MiB", "xenophone MiB", "Kaldi WER", "xenophone WER"]


def iter_table_lines(kaldi: StageMeasurements, xenophone: StageMeasurements) -> Iterator[str]:
    """Yield the lines of a table by stage and a table by job, from the two toolkits' measurements."""
    yield from _format_header("stage")
    for stage in {**xenophone, **kaldi}:
        yield _format_row(stage, kaldi.get(stage), xenophone.get(stage))
    yield ""
    yield from _format_header("job")
    for system, name, training in (("tri", "triphone", TRIPHONE_STAGES), ("sat", "SAT", SAT_STAGES)):
        stages = [*training, f"decode_{system}", f"score_{system}"]
        graph = f"graph_{system}"  # xenophone builds its graph while decoding
        yield _format_row(
            f"audio to {name} error rates",
            sum_stages(kaldi, [graph, *stages]),
            sum_stages(xenophone, ["start", *stages]),
        )
    yield _format_row("features", sum_stages(kaldi, FEATURE_STAGES), sum_stages(xenophone, FEATURE_STAGES))
    yield _format_row("one-best decoding", kaldi.get("one_best"), xenophone.get("one_best"))
    yield ""
    for name, measurements in (("Kaldi", kaldi), ("xenophone", xenophone)):
        if total := sum_stages(measurements, list(measurements)):
            yield f"{name} ran at a load average of at most {total.load:.1f}."


def sum_stages(measurements: StageMeasurements, stages: Sequence[str]) -> Measurement | None:
    """Return the total of stages with the last one's error rate, or None unless all are in measurements."""
    if not stages or not measurements.keys() >= set(stages):
        return None
    selected_measurements = [measurements[stage] for stage in stages]
    return Measurement(
        sum(each.seconds for each in selected_measurements),
        sum(each.cpu_seconds for each in selected_measurements),
        max(each.peak_mib for each in selected_measurements),
        max(each.load for each in selected_measurements),
        selected_measurements[-1].wer,
    )


def _format_header(first_column: str) -> list[str]:
    return [f"| {' | '.join([first_column, *HEADER])} |", "|---" + "|--:" * len(HEADER) + "|"]


def _format_row(name: str, kaldi: Measurement | None, xenophone: Measurement | None) -> str:
    measurements = (kaldi, xenophone)
    cells = [f"{each.seconds:.1f}" if each else "" for each in measurements]
    cells.append(f"{kaldi.seconds / xenophone.seconds:.1f}x" if kaldi and xenophone else "")
    cells += [f"{each.cpu_seconds:.1f}" if each else "" for each in measurements]
    cells += [f"{each.peak_mib:.0f}" if each else "" for each in measurements]
    cells += [f"{each.wer:.2f}" if each and each.wer is not None else "" for each in measurements]
    return f"| {' | '.join([name, *cells])} |"
