#!/usr/bin/env python3
"""Draw distinct titles from a grammar whose foreign words carry a tag.

Writes titles.txt in ordinary spelling, tagged.txt with the tags, foreign.txt with the tagged titles that hold a
foreign word, and each language's words as words_LANGUAGE.txt.

Example: local/invent_titles.py --count 312 conf/cinema/titles.jsgf cinema
"""

from xenophone.commands.step import Step
from xenophone.files.errors import InputError

step = Step(__doc__)
step.option("--count", 312, "the number of titles", minimum=1)
step.option("--host", "de", "the language of the words with no tag")
step.input("grammar", "a JSGF grammar of titles")
step.output("out", "the directory for the lists")
with step.run() as args:
    from xenophone.files.atomic import write_lines
    from xenophone.language.jsgf import read_jsgf
    from xenophone.language.sampling import sample_sentences

    titles = sorted(list(dict.fromkeys(sample_sentences(read_jsgf(args.grammar), 5 * args.count)))[: args.count])
    if len(titles) < args.count:
        raise InputError(f"{args.grammar}: it gave only {len(titles)} titles. Add words, or lower --count.")
    tagged_titles = [" ".join(title) for title in titles]
    write_lines(args.out / "tagged.txt", tagged_titles)
    write_lines(args.out / "foreign.txt", (title for title in tagged_titles if "@" in title))
    write_lines(args.out / "titles.txt", (" ".join(w.partition("@")[0] for w in title).title() for title in titles))
    words_by_language = dict[str, list[str]]()
    for token in sorted({token for title in titles for token in title}):
        word, _, tag = token.partition("@")
        words_by_language.setdefault(tag or args.host, []).append(word)
    for language, words in words_by_language.items():
        write_lines(args.out / f"words_{language}.txt", words)
