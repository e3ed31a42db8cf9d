#!/usr/bin/env python3
"""Write the table of RESULTS.md: each experiment's errors, and their ratio to those of its baseline.

Example: local/main_table.py --languages de,fr --methods robust work
"""

from xenophone.commands.step import Step

TASKS = {"digits": "Strings", "isolated": "Single digits", "commands": "Commands"}
PAPERS = ("large", "seed", "questions", "specialised", "bic")

step = Step(__doc__)
step.option("--languages", (), "the languages' tags")
step.option("--methods", (), "the further systems")
step.option("--alphabet", "reduced", "the common alphabet of the system both", ("detailed", "reduced"))
step.option("--folds", 0, "how many folds the speakers were dealt into", minimum=0)
step.input("--teacher", "the model that labelled the training speech of taught")
step.folder("work", "the work directory", lambda _: ["exp", "labels", "lang"], lambda _: ["sections/05_main.json"])
with step.run() as args:
    from collections import Counter
    from typing import Any, NamedTuple

    from xenophone.corpora.datadir import read_transcripts
    from xenophone.reporting.measurements import describe_training_overlap, read_lang
    from xenophone.reporting.result_pool import ResultPool
    from xenophone.reporting.results import collect_results
    from xenophone.reporting.sections import Table, write_sections
    from xenophone.scoring.error_rates import ErrorCounts
    from xenophone.scoring.files import score_files

    type Cell = str | float | None

    class Row(NamedTuple):
        name: str
        system: str  # {} is the spoken language
        mode: str
        baseline: Row | None = None

    data, languages = args.work / "data", args.languages
    results = {(result.system, result.test_set): result for result in collect_results(args.work)}

    def get_results(row: Row, task: str = "digits") -> list[Any]:
        """Return one for each language that has the task. Commands are decoded only in their own language."""
        variant = "" if task == "commands" and row.mode == "native" else f"+closed_{row.mode}"
        keys = ((row.system.format(language), f"{task}_{language}{variant}") for language in languages)
        return [results[key] for key in keys if key in results]

    def format_cells(row: Row, task: str) -> list[Cell]:
        if not get_results(row, task):
            return [None, None]
        pool, baseline = ResultPool(get_results(row, task)), get_results(row.baseline, task) if row.baseline else []
        return [pool.format_error_rate(2), pool.format_error_ratio(ResultPool(baseline)) if baseline else None]

    def build_alphabet_rows() -> tuple[list[Row], str]:
        other = "detailed" if args.alphabet == "reduced" else "reduced"
        system = {args.alphabet: "both", other: other}
        rows = [Row("Bilingual, told the language, detailed alphabet", system["detailed"], "native", mono)]
        rows.append(Row("The same, reduced alphabet", system["reduced"], "native", rows[0]))
        rows.append(Row("Monolingual, reduced alphabet", "mono_reduced_{}", "native", mono))
        detailed_phones, detailed_lexicon = read_lang(args.work / "lang" / system["detailed"])
        reduced_phones, reduced_lexicon = read_lang(args.work / "lang" / system["reduced"])
        changed = sum(variants != reduced_lexicon[word] for word, variants in detailed_lexicon.items())
        note = f"The detailed alphabet has {len(detailed_phones)} phones and the reduced one {len(reduced_phones)}; "
        return rows, note + f"{changed} of the {len(detailed_lexicon)} training words differ between them."

    def count_fold_errors(row: Row) -> Counter[int]:
        folds, error_counts = read_transcripts(args.work / "folds.txt"), Counter[int]()
        for speaker, error_count in ResultPool(get_results(row)).errors_by_speaker.items():
            error_counts[int(folds[speaker][0])] += error_count
        return error_counts

    def describe_choices(row: Row) -> str:
        errors, baseline_errors, descriptions = count_fold_errors(row), count_fold_errors(row.baseline or row), []
        for fold in range(1, args.folds + 1):
            choices = read_transcripts(args.work / f"without/{fold}/exp/chosen/choice.txt")
            best = next(name for name, fields in choices.items() if "chosen" in fields)
            descriptions.append(f"{best} ({errors[fold]} errors to {baseline_errors[fold]})")
        return f"The folds chose, without their test speakers: {', '.join(descriptions)}."

    def build_taught_rows() -> tuple[list[Row], str]:
        candidates = [both, *(Row(f"The paper's method {system}", system, "one", mono) for system in PAPERS)]
        best = min(
            tried := list(filter(get_results, candidates)), key=lambda row: ResultPool(get_results(row)).counts.errors
        )
        test_directories = [data / f"corpus_test_{language}" for language in languages]
        symbols, footnote = describe_training_overlap(args.teacher, *test_directories)
        labelled, selected = ErrorCounts(), ErrorCounts()
        for language in languages:
            scores = score_files(data / f"corpus_train_{language}", args.work / "labels" / language)
            labelled = sum((score.counts for score in scores.values()), labelled)
            selected_ids = read_transcripts(data / f"corpus_taught_{language}/text")
            selected = sum((scores[name].counts for name in selected_ids), selected)
        note = (
            "The training speech of taught is model-labelled: the pretrained model knew the training words and their "
            f"frequencies, but no transcript. It made {labelled.rate:.1f} % word errors, and {selected.rate:.1f} % "
            f"in the {selected.sentences} of {labelled.sentences} recordings that were kept. Its baseline had "
            f"transcripts: it is the best of the {len(tried)} bilingual systems of the paper that were run. {footnote}"
        )
        taught = Row(f"Ours with no transcripts, taught {symbols}".strip(), "taught", "one", best)
        return [taught] if best is both else [best, taught], note

    mono = Row("The paper's monolingual", "mono_{}", "native")
    both = Row("Its bilingual", "both", "one", mono)
    rows, notes = [mono, both, Row("The same, free mixing", "both", "mixed", mono)], []
    if "alphabets" not in args.methods:
        rows.append(Row("The same, told the language", "both", "native", mono))
    if "robust" in args.methods:
        rows.append(lda_mono := Row("Our monolingual", "lda_mono_{}", "native"))
        rows += (Row(f"Our bilingual, {system}", system, "one", lda_mono) for system in ("robust", "joined"))
        if args.folds:
            rows.append(fold_choice := Row("Our bilingual, chosen on development speakers", "chosen", "one", lda_mono))
            rows.append(Row("The same, free mixing", "chosen", "mixed", lda_mono))
            notes.append(describe_choices(fold_choice))
    for method, build_rows in {"alphabets": build_alphabet_rows, "taught": build_taught_rows}.items():
        if method in args.methods:
            added, note = build_rows()
            rows += added
            notes.append(note)

    tests = {task: pool for task in TASKS if (pool := [result for row in rows for result in get_results(row, task)])}
    notes += (f"{TASKS[task]}: {ResultPool(pool).describe_test()}" for task, pool in tests.items())
    lines: list[list[Cell]] = []
    for number, row in enumerate(rows, 1):
        strings = get_results(row)
        lines.append(
            [f"{number}. {row.name}", row.baseline and rows.index(row.baseline) + 1, *(r.wer for r in strings)]
        )
        lines[-1] += [
            ResultPool(strings).character_error_rate,
            *(cell for task in tests for cell in format_cells(row, task)),
        ]
    columns = ["System", "Baseline", *languages, "CER", *(name for task in tests for name in (TASKS[task], "Ratio"))]
    method = (
        "Word errors in % and their ratio to the baseline's. The 95 % intervals hold for these models: training again "
        "with the smallest change can move a figure out of them. The languages' columns and CER, the "
        "character errors, are for digit strings. Unless its row says otherwise, a monolingual system has its "
        "language's full alphabet and its own features, and a bilingual one has mixed pronunciations and one language "
        "in an utterance. Free mixing lets the language change at every word. The grammar of digits allows only the "
        "test's own lengths of string."
    )
    method += f" Every speaker is tested once, in {args.folds} folds." * bool(args.folds)
    note, synthetic = " ".join([method, *notes]), tests["digits"][0].synthetic
    table = Table("The bilingual penalty", columns, lines, decimals=2, note=note, synthetic=synthetic)
    write_sections(args.work / "sections/05_main.json", [table])
