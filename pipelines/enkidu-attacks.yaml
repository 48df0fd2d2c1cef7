# The paper's Figure 6, and the four attacks that it leaves out: see "Attacks" in the report.
corpus: corpora/LibriSpeech
work: results/attacks.work
models: standard
matrix:
  method: [enkidu]
