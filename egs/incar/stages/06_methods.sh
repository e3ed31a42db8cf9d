# Train a bilingual system for each further method. With folds, choose between robust and joined on speakers that are not tested.
robust_flags=("${alike[@]}" --voice-variety "$voice_variety")
train_lda() { steps/train_lda_mllt.py "${robust_flags[@]}" --dimensions "$dimensions" "$@"; }

train_paper_methods() {
  each_in "$ali/$common{}" "$languages" && aligned=("${items[@]}")
  if uses_method seed; then
    each_as --ali "${aligned[@]}"
    steps/train_mono.py --iterations "$iterations" --tie none --tune false "${items[@]}" "$data/train" "$lang/both" \
      "$exp/seed_monophones"
    steps/align.py "$exp/seed_monophones" "$data/train" "$ali/seed"
    train_triphones "$data/train" "$lang/both" "$ali/seed" "$exp/seed"
  fi
  if uses_method questions; then
    train_triphones --tie ipa "$data/train" "$lang/tagged" "${aligned[@]}" "$exp/questions"
  fi
  if uses_method specialised; then
    # The first language's tree, at half the size, grows on all the speech.
    train_triphones --leaves $((leaves / 2)) --gaussians $((gaussians / 2)) "$data/train_$first" "$lang/both" \
      "$ali/$common$first" "$exp/unspecialised"
    steps/specialise.py --new-leaves $((leaves / 2)) "$exp/unspecialised" "$data/train" "$exp/specialised"
  fi
  if uses_method bic; then
    steps/size_by_bic.py --weight "$bic_weight" "$exp/large" "$data/train" "$exp/bic"
  fi
  if uses_method quiet; then
    each_in "$data/quiet_{}" "$languages"
    utils/combine_data.py "${items[@]}" "$data/quiet"
    steps/make_mfcc.py --frontend "$frontend" --rate "$rate" "$data/quiet"
    steps/align.py "$exp/both" "$data/quiet" "$ali/quiet"
    train_triphones "$data/quiet" "$lang/both" "$ali/quiet" "$exp/quiet"
  fi
  if uses_method alphabets; then
    each_in "$ali/$other{}" "$languages"
    train_triphones "$data/train" "$lang/$other_alphabet" "${items[@]}" "$exp/$other_alphabet"
  fi
}

train_robust_and_joined() {
  utils/combine_data.py "$data/train" "$data/train_robust"
  for language in $languages; do utils/combine_data.py "$data/train_$language" "$data/robust_$language"; done
  each_in "$data/robust_{}" "$languages"
  steps/make_mfcc.py --frontend robust --rate "$rate" "$data/train_robust" "${items[@]}"
  each_in "$ali/$common{}" "$languages"
  train_lda "$data/train_robust" "$lang/both" "${items[@]}" "$exp/robust"
  for language in $languages; do
    steps/train_tri.py "${robust_flags[@]}" --features-of "$exp/robust" "$data/robust_$language" "$lang/$common$language" \
      "$ali/$common$language" "$exp/robust_mono_$language"
  done
  each_in "$exp/robust_mono_{}" "$languages"
  steps/join_models.py "${items[@]}" "$exp/joined"
}

# Trained like the robust systems, so that those gains do not hide a bilingual penalty, but on a language's own alphabet and features.
train_baselines() {
  for language in $languages; do
    train_lda "$data/robust_$language" "$lang/$language" "$ali/$language" "$exp/lda_mono_$language"
  done
}

# Like robust, but from nothing: no system that has seen a transcript aligns its speech.
train_student() {
  each_in "$data/taught_{}" "$languages"
  utils/combine_data.py "${items[@]}" "$data/taught"
  steps/make_mfcc.py --frontend robust --rate "$rate" "$data/taught"
  steps/train_mono.py --tie none --tune false "$data/taught" "$lang/both" "$exp/taught_monophones"
  steps/align.py "$exp/taught_monophones" "$data/taught" "$ali/taught"
  train_lda "$data/taught" "$lang/both" "$ali/taught" "$exp/taught"
}

for trial in $trials; do
  train_without "$trial"
  train_robust_and_joined
  for system in robust joined; do decode_digits "$system" "$languages" digits+closed one; done
done
for fold in $held_out; do
  train_without "$fold"
  train_paper_methods
  if uses_method robust; then
    train_robust_and_joined
    train_baselines
  fi
  if [ -n "$trials" ]; then
    local/choose_system.py --systems robust,joined --languages "$languages" --folds "$folds" --fold "$fold" \
      "$work/without"
  fi
  if uses_method taught; then train_student; fi
done
