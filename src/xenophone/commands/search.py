"""Print where words and phrases occur in recordings: path, start, end, word and score, with tabs between them.

It needs no transcripts and no n-gram. A directory stands for the recordings in it. Where two listed words match the
same speech, the one with the higher score is printed.

Nothing derived from the recordings is stored unless you name a directory with --cache, which makes a later search of
them quick. It takes about 100 MB for each hour and reveals the speech's content, so delete it with the recordings.

Example: xenophone search --language sl --words names.txt world interviews
"""

from collections.abc import Sequence

from xenophone.commands.arguments import parse_optional_path
from xenophone.commands.options.pronunciation import add_pronunciation_options, get_pronunciation_sources
from xenophone.commands.step import Step
from xenophone.files.errors import InputError


def main(argv: Sequence[str]) -> None:
    """Run `xenophone search` with the command-line arguments `argv`."""
    step = Step(__doc__, "xenophone search")
    add_pronunciation_options(step)
    step.input("--words", "the search terms: one word or phrase per line")
    step.option("--threshold", 0.5, "the minimum score of a hit, from 0 to 1; lower gives more hits and false alarms")
    step.parser.add_argument(
        "--cache", type=parse_optional_path, metavar="PATH", help="a directory that stores the recordings' features"
    )
    step.input("model", "a model directory, or an exported model")
    step.parser.add_argument("audio", metavar="AUDIO", nargs="+", help="recordings, or directories of them")
    with step.run(argv) as args:
        if not args.words:
            raise InputError("Name a file of the words to look for, as in --words names.txt.")
        from xenophone.acoustic.model_directory import Model
        from xenophone.commands.options.audio import format_tsv_field, iter_readable_results, list_recordings
        from xenophone.files.audio import AudioSource
        from xenophone.language.wordgraph import read_word_list
        from xenophone.porting.pronunciation import apply_pronunciation_sources
        from xenophone.recognition.spotting import KeywordSpotter

        recordings, phrases = list_recordings(args.audio), read_word_list(args.words, args.encoding)
        spotter = KeywordSpotter.build(
            apply_pronunciation_sources(Model.load(args.model), get_pronunciation_sources(args)), phrases, args.cache
        )
        results = spotter.find_hits(
            [AudioSource(recording.path) for recording in recordings], args.threshold, "searching"
        )
        for recording, result in iter_readable_results(recordings, results):
            for start, end, word, score in result.hits:
                print(f"{format_tsv_field(recording.path)}\t{start:.2f}\t{end:.2f}\t{word}\t{score:.3f}", flush=True)
