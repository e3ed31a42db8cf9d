#!/usr/bin/env python3
"""Give a neural model a speech detector, so that music and other non-speech are recognised as silence.

Example: steps/train_speech_detector.py --data data/de --non-speech music --non-speech effects exp/timed exp/world
"""

from xenophone.commands.step import Step

step = Step(__doc__)
step.option("--examples", 500, "number of training segments, of about 2 s each", minimum=20)
step.input("--data", "a data directory of speech; each is sampled equally often", many=True)
step.input("--non-speech", "a directory of recordings without speech; each is sampled equally often", many=True)
step.input("model", "a neural model")
step.output("out", "the model directory with the detector")
with step.run() as args:
    from xenophone.acoustic.model_directory import Model
    from xenophone.corpora.datadir import read_data_dir
    from xenophone.files.audio import AudioSource
    from xenophone.files.directories import find_audio_files
    from xenophone.training.speech_detector import add_speech_detectors

    speech = [[utterance.audio for utterance in read_data_dir(directory)] for directory in args.data]
    non_speech = [[AudioSource(path) for path in sorted(find_audio_files(directory))] for directory in args.non_speech]
    add_speech_detectors(Model.load(args.model), speech, non_speech, args.examples).save(args.out)
