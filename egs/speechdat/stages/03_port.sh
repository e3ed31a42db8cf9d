# Port each source to each target by the paper's two methods: the IPA chart, and phone confusions.
port_system() { # SYSTEM [OPTION OF THE MAP]...
  steps/map_phones.py "${@:2}" --expert "$(existing "$experts/${source}_$target.txt")" \
    "$exp/$source" "$lang/${target}_new" "$maps_dir/$1.tsv"
  port_model "$target" "$exp/$source" "$lang/${target}_new" "$maps_dir/$1.tsv" "$exp/$1"
  meanwhile decode_system "$1" "$target"
}

for target in $targets; do
  # This lang is made of no transcript, so the systems that use none really see none.
  words=$(setting words "$target")
  if has_no_words "$target"; then
    words=$lang/$target.words
    utils/list_words.py --language "$target" "$words"
  fi
  prepare_lang "$target" --words "$words" "$lang/${target}_new"

  for source in $sources; do
    for choices in $map_choices; do
      suffix=_${choices#one}
      port_system "${target}_${source}_ipa${suffix%_}" --method ipa --choices "$choices"
      if has_speech "$target"; then
        system=${target}_${source}_confusion${suffix%_}
        port_system "$system" --method confusion --choices "$choices" --data "$data/${target}_confusion" \
          --matrix "$maps_dir/$system.counts.tsv"
      fi
    done
  done
done
