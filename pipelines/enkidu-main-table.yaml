# The paper's Table 2: SPR and DPR for each cloner and verifier, under "Cloning" in the report.
corpus: corpora/LibriSpeech
work: results/main-table.work
models: paper-models.yml
attacks: []
matrix:
  method: [enkidu]
