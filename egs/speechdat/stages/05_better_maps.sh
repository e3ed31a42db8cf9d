# Port the multilingual model by richer maps: sequences, weighted alternatives and state-level mixtures.
port_system() { # MAP CHOICES ALTERNATIVES
  local system=${target}_multi_$1
  steps/map_phones.py --choices "$2" --expert "$(existing "$experts/multi_$target.txt")" \
    "$exp/multi" "$lang/${target}_new" "$maps_dir/$system.tsv"
  port_model "$target" --alternatives "$3" "$exp/multi" "$lang/${target}_new" "$maps_dir/$system.tsv" "$exp/$system"
  meanwhile decode_system "$system" "$target"
}

if [ "$multilingual" = false ]; then return; fi
for target in $targets; do
  if has ipa "$maps"; then port_system ipa one variants; fi
  if has sequences "$maps"; then port_system sequences sequences variants; fi
  if has alternatives "$maps"; then port_system alternatives weighted variants; fi
  port_system mixtures weighted mixtures
done
