"""Speaking a clip's words again through a TTS model: what `resynthesis` and `conversion` share.

`analysis` finds the words, their times and the F0 contour. `rendering` synthesizes them, with the
voice's rhythm or with the speaker's word times.
"""
