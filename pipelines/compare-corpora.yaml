# One report across corpora and methods. Another tool's output joins it as `processed`.
work: results/comparison.work
models: standard
matrix:
  - corpus: [corpora/LibriSpeech, corpora/common_voice/fr, corpora/common_voice/zh-CN]
    method: [adaptive, enkidu]
  # - corpus: corpora/LibriSpeech
  #   processed: [other-tools/v-cloak, other-tools/antifake]
