# Compute features, at one rate for both sets.
if [ -n "$speeds" ]; then
  steps/perturb_speed.py --factors "1 $speeds" "$data/train" "$training"
fi
steps/make_mfcc.py --frontend "$frontend" --rate "$rate" "$training" "$data/test"
