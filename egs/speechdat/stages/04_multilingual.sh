# Train one speaker-adapted model on all sources. Phones share a tree by IPA symbol, and it may ask for the language.
if [ "$multilingual" = false ]; then return; fi

each_in "$data/{}_train" "$sources"
utils/combine_data.py --tags "$sources" "${items[@]}" "$data/multi"
each_in "$lang/{}" "$sources"
utils/merge_langs.py --tags "$sources" --tag-phones true "${items[@]}" "$lang/multi"
steps/make_mfcc.py --rate "$rate" "$data/multi"

size=(--tune false --leaves "$multi_leaves" --gaussians "$multi_gaussians")
steps/train_mono.py --tune false --lm-order 1 "$data/multi" "$lang/multi" "$exp/multi_mono"
steps/align.py "$exp/multi_mono" "$data/multi" "$ali/multi_mono"
steps/train_lda_mllt.py "${size[@]}" --lm-order 1 "$data/multi" "$lang/multi" "$ali/multi_mono" "$exp/multi_lda"
steps/align.py "$exp/multi_lda" "$data/multi" "$ali/multi_lda"
steps/train_sat.py "${size[@]}" "$data/multi" "$lang/multi" "$ali/multi_lda" "$exp/multi"
