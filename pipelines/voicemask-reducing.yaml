# The VoiceMask paper's reducing attack, on the warp that it breaks and the one meant to resist it.
# Compare "Accepted" with "After a search for the inverse warp".
corpus: corpora/LibriSpeech
work: results/voicemask-reducing.work
models: standard
method: voicemask
attacks: [warp_search]
matrix:
  warp: [bilinear, compound]
