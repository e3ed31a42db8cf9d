"""Training of the neural model's head, and fine-tuning on a few minutes of a new language."""
