# Protection against fidelity, as the adaptive method's one setting grows.
corpus: corpora/LibriSpeech
work: results/strength.work
models: standard
method: adaptive
matrix:
  strength: [0.5, 1, 2]
