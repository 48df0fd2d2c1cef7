# Every sanitizer on French and Mandarin.
work: results/other-languages.work
models: standard
matrix:
  corpus: [corpora/common_voice/fr, corpora/common_voice/zh-CN]
  method: [resynthesis, respeak, voicemask, mcadams]
