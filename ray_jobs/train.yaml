# Training alone, as a job inside a Ray cluster. A later `protect` with the same corpus, work folder
# and settings finds every speaker trained.
command: train
corpus: s3://corpus/LibriSpeech
work: s3://private/librispeech.work
key: /run/secrets/key  # on the head node; no worker needs it
ray_address: auto
