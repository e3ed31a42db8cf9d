# Recognise digits with native and mixed pronunciations, and commands.
main="digits+closed isolated+closed" commanded=both

# What RESULTS.md shows.
for language in $languages; do meanwhile decode_digits "mono_$language" "$language" digits+closed native; done
meanwhile decode_digits both "$languages" digits+closed "native mixed one"
for method in $methods; do
  case $method in
    alphabets)
      commanded+=" $other_alphabet"
      meanwhile decode_digits "$other_alphabet" "$languages" digits+closed native
      for language in $languages; do
        meanwhile decode_digits "mono_reduced_$language" "$language" digits+closed native
      done
      ;;
    robust)
      for language in $languages; do meanwhile decode_digits "lda_mono_$language" "$language" "$main" native; done
      for system in robust joined; do
        if [ -n "$trials" ]; then tests=digits+closed; else tests=$main; fi
        meanwhile decode_digits "$system" "$languages" "$tests" one
      done
      ;;
    *) meanwhile decode_digits "$method" "$languages" digits+closed one ;;
  esac
done
if [ -n "$trials" ]; then
  meanwhile decode_digits chosen "$languages" "$main" one
  meanwhile decode_digits chosen "$languages" digits+closed mixed
fi

# What report.html adds.
if [ "$brief" = false ]; then
  commanded+=" large"
  for language in $languages; do
    meanwhile decode_digits "mono_$language" "$language" "digits+open isolated+closed" native
    meanwhile decode_digits "mono_$language" "$language" "$main digits+open" short
  done
  meanwhile decode_digits both "$languages" "digits+open isolated+closed" "native mixed one"
  meanwhile decode_digits both "$languages" "$main digits+open" short
  meanwhile decode_digits large "$languages" "digits+closed digits+open" "native mixed one"
  meanwhile decode_digits quantised "$languages" digits+closed one
  if uses_method robust; then
    for language in $languages; do meanwhile decode_digits "robust_mono_$language" "$language" "$main" native; done
    meanwhile decode_digits joined "$languages" "$main" "native mixed memory"
  fi
fi

for language in $languages; do
  if ! has_task commands "$language"; then continue; fi
  commands=(--grammar "$(setting commands "$language")")
  if [ -z "${commands[1]}" ]; then commands=(--words "$data/tasks_$language/phrases.txt"); fi
  systems="mono_$language $commanded"
  if uses_method alphabets; then systems+=" mono_reduced_$language"; fi
  for system in $systems; do decode_set "$system" "commands_$language" '' "${commands[@]}" --languages "$language"; done
done
