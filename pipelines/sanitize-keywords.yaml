# A release that hides who speaks, the words of a private list, and names and numbers.
command: sanitize
corpus: corpora/LibriSpeech
out: releases/LibriSpeech-redacted
models: standard
keywords: private/keywords.csv
redact: [names, numbers]
replacement: safeword
