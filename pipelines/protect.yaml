# A release. Copy this file, set the paths, and run: voxveil run protect.yaml
# Paths start from this file's folder. The gates below are the defaults.
command: protect
corpus: corpora/LibriSpeech
out: releases/LibriSpeech
models: standard
method: adaptive
strength: 1
gates:
  max_acceptance: 0.10
  max_attacked_acceptance: 0.25
  min_stoi: 0.90
  max_added_word_errors: 0.03
