#!/usr/bin/env python3
"""Write the paper's Tables 3 to 5, and those of the further methods, for report.html.

Example: local/error_tables.py --languages de,fr --published conf/published work
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--languages", (), "the languages' tags")
step.option("--methods", (), "the further systems")
step.option("--brief", False, "only the table of the bilingual systems")
step.option("--trained", ".", "the directory, within the work directory, of the training whose sizes are given")
step.input("--published", "the directory of the paper's tables")
step.folder("work", "the work directory", lambda _: ["exp", "export"], lambda _: ["sections/10_errors.json"])
with step.run() as args:
    from collections import Counter
    from collections.abc import Iterable
    from functools import cache
    from pathlib import Path

    from xenophone.corpora.datadir import read_transcripts
    from xenophone.reporting.measurements import count_gaussians
    from xenophone.reporting.sections import Section, Table, beside_published, write_sections
    from xenophone.scoring.error_rates import ErrorCounts, UtteranceScore
    from xenophone.scoring.files import score_files

    type Cell = str | float | None

    # A row's name, its system ("mono" is the spoken language's), and its decoding mode.
    PAPER = [
        ("monolingual", "mono", "native"),
        ("bilingual, native", "both", "native"),
        ("bilingual, mixed", "both", "mixed"),
    ]
    ONE = ("bilingual, mixed, one language", "both", "one")
    SHORT = [("monolingual, penalty", "mono", "short"), ("bilingual, mixed, one language, penalty", "both", "short")]
    OTHERS = {
        "Monolingual": ("lda_mono", "native"),
        "The parents of joined": ("robust_mono", "native"),
        "Joined": ("joined", "one"),
        "Joined, told the language": ("joined", "native"),
        "Joined, language memory": ("joined", "memory"),
        "Joined, free mixing": ("joined", "mixed"),
    }
    TESTS = {"Closed": ("digits", "closed"), "Open": ("digits", "open"), "Isolated": ("isolated", "closed")}
    CLOSED = "A closed grammar allows only the lengths of the test's own digit strings."
    languages, data = args.languages, args.work / "data"
    has_robust = "robust" in args.methods
    methods = [*(method for method in args.methods if method != "alphabets"), *["joined"] * has_robust]

    def get_decode_directory(system: str, language: str, task: str, *variant: str) -> Path:
        name = "+".join([f"decode_{task}_{language}", *["_".join(variant)] * bool(variant)])
        return Path(args.work, "exp", f"{system}_{language}" if system.endswith("mono") else system, name)

    @cache
    def score_decode(system: str, language: str, task: str, *variant: str) -> dict[str, UtteranceScore]:
        path = get_decode_directory(system, language, task, *variant)
        return score_files(data / f"{task}_{language}", path) if path.is_dir() else {}

    def sum_counts(utterance_scores: Iterable[UtteranceScore]) -> ErrorCounts:
        return sum((score.counts for score in utterance_scores), ErrorCounts())

    def count_errors(system: str, language: str, *test: str) -> ErrorCounts:
        test_languages = [language] if language else languages
        return sum_counts(score for name in test_languages for score in score_decode(system, name, *test).values())

    def compute_rates(total: ErrorCounts) -> list[Cell]:
        errors = (total.deletions, total.insertions, total.substitutions, total.errors)
        return [100 * count / total.words for count in errors]

    def build_table(title: str, columns: list[str], rows: list[list[Cell]], note: str = "") -> Table:
        return Table(title, columns, rows, decimals=2, note=note, synthetic=(data / "train/synthetic").is_file())

    def build_comparison(title: str, number: int, columns: list[str], rows: list[list[Cell]]) -> list[Section]:
        measured = build_table("Measured word errors in %", columns, rows)
        return [beside_published(title, measured, args.published / f"table{number}.tsv")] if rows else []

    def build_paper_tables() -> list[Section]:
        columns = ["System", "Del", "Ins", "Sub", "Total"]
        digits: list[list[Cell]] = [
            [f"{language}: {name}", *compute_rates(count_errors(system, language, "digits", "closed", mode))]
            for language in languages
            for name, system, mode in [*PAPER, ONE]
        ]
        commands: list[list[Cell]] = [
            [f"{language}: {name}", *compute_rates(total)]
            for language in languages
            for name, system in (("monolingual", "mono"), ("bilingual", "both"), ("bilingual, large", "large"))
            if (total := count_errors(system, language, "commands")).words
        ]
        sizes: list[list[Cell]] = [
            [
                f"{language}: {name}",
                *(
                    count_errors(sized, language, "digits", grammar, mode).rate
                    if system == "both" or sized == system
                    else None
                    for grammar in ("closed", "open")
                    for sized in (system, "large" if system == "both" else "")
                ),
            ]
            for language in languages
            for name, system, mode in [*PAPER, ONE]
        ]
        return [
            *build_comparison("Digit strings, closed grammar", 3, columns, digits),
            *build_comparison("Commands", 4, columns, commands),
            *build_comparison(
                "Size and grammar", 5, ["System", "Closed", "Closed, large", "Open", "Open, large"], sizes
            ),
        ]

    def build_penalty_table() -> Table:
        rows: list[list[Cell]] = []
        for title, test in TESTS.items():
            for language in [*languages, ""]:
                pairs = [(system, mode) for _, system, mode in [*PAPER, ONE, *SHORT]]
                mono, native, mixed, one, mono_short, short = (count_errors(s, language, *test, w) for s, w in pairs)
                compared = ((native, mono), (mixed, mono), (one, mono), (short, mono_short))
                ratios = [total.errors / base.errors if base.errors else None for total, base in compared]
                if mono.words:
                    name = f"{title}, {language or 'all'}"
                    rows.append([name, mono.words, mono.errors, mono_short.errors, *ratios])
        columns = ["Test", "Words", "Monolingual errors", "With penalty", "Native", "Mixed", "One language"]
        note = (
            "The last four columns are the bilingual model's errors over the monolingual one's, at equal size. In the "
            "last, both have the penalty for short words. The paper's mixed ratios are 1.64 (German) and 1.62 "
            f"(French). {CLOSED}"
        )
        return build_table(
            "The bilingual penalty with the paper's methods", [*columns, "One language, penalty"], rows, note
        )

    def build_robust_table() -> Table:
        rows: list[list[Cell]] = [
            [
                title,
                *(
                    c.errors if (c := count_errors(system, "", *test, mode)).words else None
                    for system, mode in OTHERS.values()
                ),
            ]
            for title, test in TESTS.items()
            if count_errors("lda_mono", "", *test, "native").words
        ]
        return build_table("Errors of our methods in other conditions", ["Test", *OTHERS], rows)

    def build_condition_table() -> Table:
        conditions = dict[str, tuple[str, ...]]()
        for language in languages:
            conditions |= read_transcripts(data / f"digits_{language}" / "utt2condition")
        names = list(dict.fromkeys(conditions.values()))
        further = [(f"{m}, mixed, one language", m, "one") for m in ("quiet", "robust", "joined") if m in methods]
        rows: list[list[Cell]] = []
        for name, system, mode in [*PAPER, ONE, *further]:
            items = [
                item
                for language in languages
                for item in score_decode(system, language, "digits", "closed", mode).items()
            ]
            rows.append([name, *(sum_counts(s for key, s in items if conditions[key] == c).rate for c in names)])
        return build_table("Word errors in % by driving condition", ["Closed grammar", *map(" ".join, names)], rows)

    def read_hypotheses(decode: Path) -> dict[str, list[str]]:
        """Return the words with their language tags, and without the grammar's {tags}."""
        return {key: [w for w in words if w[0] != "{"] for key, words in read_transcripts(decode / "closest").items()}

    def compute_language_accuracy(system: str) -> float:
        is_correct = [
            bool(words) and words[0].endswith(f"@{language}")
            for language in languages
            for words in read_hypotheses(get_decode_directory(system, language, "digits", "closed", "one")).values()
        ]
        return 100 * sum(is_correct) / len(is_correct)

    def build_method_table() -> Table:
        rows: list[list[Cell]] = []
        trained = args.work / args.trained
        exported = {"quantised": trained / "export/quantised.xen"}
        for system in ("both", *(() if args.brief else ("large", *exported)), *methods):
            model_path = exported.get(system, trained / "exp" / system)
            stored = exported.get(system, trained / "exp" / system / "acoustic.npz")
            rates = [count_errors(system, language, "digits", "closed", "one").rate for language in [*languages, ""]]
            size = [*count_gaussians(model_path), stored.stat().st_size // 1000]
            rows.append([system, *size, *rates, compute_language_accuracy(system)])
        columns = ["System", "States", "Gaussians", "kB", *languages, "All", "Language right"]
        note = "Word errors in % on digit strings: closed grammar, mixed pronunciations, one language in an utterance."
        note += " The training speech of taught is model-labelled, by the pretrained model." * ("taught" in methods)
        return build_table("Bilingual systems", columns, rows, note)

    def build_confusion_table() -> Table:
        rows: list[list[Cell]] = []
        for language in languages:
            for mode, name in (("mixed", "mixed"), ("one", "one language")):
                test = ("both", language, "digits", "open", mode)
                hypotheses, inserted, confused = (
                    read_hypotheses(get_decode_directory(*test)),
                    Counter[str](),
                    Counter[str](),
                )
                for key, score in score_decode(*test).items():
                    pairs = [(reference, hypothesis) for reference, hypothesis in score.alignment if hypothesis]
                    if not pairs:  # rejected as steady noise, although it has closest words
                        continue
                    for (reference, hypothesis), word in zip(pairs, hypotheses[key], strict=True):
                        if reference != hypothesis:
                            (confused if reference else inserted)[f"{reference} → {word}" if reference else word] += 1
                tops = (", ".join(f"{item} {n}" for item, n in c.most_common(4)) or None for c in (inserted, confused))
                rows.append([f"{language}: {name}", *tops])
        return build_table(
            "Most frequent errors of the bilingual model", ["Open grammar", "Insertions", "Confusions"], rows
        )

    tables: list[Section] = [build_method_table(), build_condition_table()]
    if not args.brief:
        tables += [
            build_penalty_table(),
            *([build_robust_table()] if has_robust else []),
            *build_paper_tables(),
            build_confusion_table(),
        ]
    write_sections(args.work / "sections" / "10_errors.json", [], tables)
