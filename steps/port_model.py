#!/usr/bin/env python3
"""Make a model of a lang's language through a phone map. Unless told otherwise, it recognises a loop over the lang.

A phone that is missing from the lang is mapped to its nearest, so give the lang more words than you will recognise.
Only Gaussian mixtures can pool alternatives; other models need --alternatives variants.

Example: steps/port_model.py exp/tri lang/sl maps/sl.tsv exp/sl
"""

from xenophone.commands.options.words import add_word_options, get_word_source
from xenophone.commands.step import Step
from xenophone.porting.settings import PortingSettings

step = Step(__doc__)
step.settings("porting", PortingSettings)
add_word_options(step)
step.input("model", "the source model")
step.input("lang", "the target's lang directory")
step.input("map", "a map from steps/map_phones.py, or one written by hand")
step.output("ported", "the new model directory")
with step.run() as args:
    from xenophone.porting.files import port_with_map_file

    port_with_map_file(args.model, args.lang, args.map, args.ported, get_word_source(args), args.porting)
