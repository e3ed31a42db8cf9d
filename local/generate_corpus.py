#!/usr/bin/env python3
"""Generate synthetic speech by many speakers, as a Kaldi data directory or a SpeechDat(II) tree.

The voices are eSpeak NG's, so error rates on them do not predict those on people. Generated accents use the phone
distance of IPA maps, and so favour that method. Sentences and words need a language of wordfreq, and a SpeechDat
tree one of conf/prompts.

Example: local/generate_corpus.py --language de --part test --speakers 10 data/test
"""

from xenophone.commands.step import Step
from xenophone.corpora.generate.settings import DataSetSettings, GenerationSettings, SpeechDatSettings
from xenophone.files.errors import InputError

step = Step(__doc__)
step.option("--format", "kaldi", "what to write", choices=("kaldi", "speechdat"))
step.settings("generation", GenerationSettings)
step.settings("data_set", DataSetSettings)
step.settings("database", SpeechDatSettings)
step.input("--text", "sentences to synthesise, one a line; word@en is foreign")
step.input("--grammar", "a JSGF grammar to draw the sentences from")
step.option("--encoding", "utf-8", "character set of --text and --grammar")
step.output("out", "the data directory, or the root of the tree")
with step.run() as args:
    from xenophone.corpora.generate.prompts import parse_prompt, read_prompts

    generation, data_set = args.generation, args.data_set
    language = data_set.text_language or generation.language
    if args.text and args.grammar:
        raise InputError("Give either --text or --grammar.")
    sentences = read_prompts(args.text, language, args.encoding) if args.text else []
    if args.grammar:
        from xenophone.language.jsgf import read_jsgf
        from xenophone.language.sampling import sample_sentences

        count = generation.speakers * data_set.utterances
        seed = f"{generation.seed} {data_set.part} {data_set.name}"
        sampled_sentences = sample_sentences(read_jsgf(args.grammar, args.encoding), count, seed)
        sentences = [prompt for words in sampled_sentences if (prompt := parse_prompt(" ".join(words), language))]
        if not sentences:
            raise InputError(f"{args.grammar}: the grammar has only punctuation. Check its public rules.")
    if args.format == "speechdat":
        from xenophone.corpora.generate.speechdat import generate_speechdat

        generate_speechdat(args.out, generation, args.database, sentences)
    else:
        from xenophone.corpora.generate.datadir import generate_data_dir

        generate_data_dir(args.out, generation, data_set, sentences)
