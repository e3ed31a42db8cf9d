#!/usr/bin/env python3
"""Write a model as one small, quantised file, which every recognition command accepts instead of the directory.

A grammar, list or n-gram that is given becomes what the file recognises by default.

Each value takes a byte or less. Without a grammar, the n-gram may account for most of the file's size.

Example: steps/export_model.py --grammar radio.jsgf --one-language true exp/both car.xen
"""

from xenophone.commands.options.words import add_recognition_options, load_recognition_model
from xenophone.commands.step import Step

step = Step(__doc__)
add_recognition_options(step)
step.input("model", "a model directory")
step.output("file", "the file to write")
with step.run() as args:
    from xenophone.recognition.decoder import Decoder

    model = load_recognition_model(args)
    Decoder.build(model)  # a word without a pronunciation must fail at export, not on the device
    model.export(args.file)
