"""Keywords: finding them in speech, replacing them, and putting them back in transcripts."""
