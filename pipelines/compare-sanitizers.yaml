# Privacy against utility, for each way to hide who speaks.
corpus: corpora/LibriSpeech
work: results/sanitizers.work
models: standard
matrix:
  method: [resynthesis, respeak, voicemask, mcadams]
