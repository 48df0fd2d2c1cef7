# The paper's Table 4 and Figures 4 and 5. Each list is swept with the others at their defaults.
corpus: corpora/LibriSpeech
work: results/sweeps.work
models: standard
method: enkidu
attacks: []
matrix:
  - noise_level: [0.1, 0.2, 0.4, 0.7, 1.0]
  - frame_length: [30, 60, 240]
  - train_ratio: [0.1, 0.4]
