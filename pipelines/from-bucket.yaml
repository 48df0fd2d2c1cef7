# A dated release from bucket to bucket. It runs as it is on one machine or on clusters:
#   voxveil run from-bucket.yaml --key FILE [--ray-address URL --dask-address URL]
command: protect
corpus: s3://corpus/LibriSpeech
out: s3://releases/{date}
work: s3://private/librispeech.work
licence: CC BY 4.0
credit: Panayotov, Chen, Povey and Khudanpur; LibriVox readers
