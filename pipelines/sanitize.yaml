# A release that hides who speaks. Copy this file, set the paths, and run: voxveil run sanitize.yaml
# Paths start from this file's folder. The gates below are the defaults.
command: sanitize
corpus: corpora/LibriSpeech
out: releases/LibriSpeech-sanitized
models: standard
method: resynthesis
keep_speakers: false
gates:
  min_eer: 0.35
  min_pooled_eer: 0.25
  max_word_error_factor: 1.5
