# The VoiceMask paper's Figures 4 and 5: identification and word errors against alpha, and
# identification against the number of candidates. Alpha 0 is each report's clean control.
corpus: corpora/LibriSpeech
work: results/voicemask-alpha.work
models: standard
method: voicemask
warp: bilinear
attacks: []
matrix:
  alpha: [0.02, 0.04, 0.06, 0.08, 0.10, 0.14, 0.20]
