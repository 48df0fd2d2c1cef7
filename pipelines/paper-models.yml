# A models file, not a recipe: the Enkidu paper's surrogate, verifiers and six cloners.
# YourTTS's weights are for non-commercial use only.
preset: standard
cloners: [speedy-speech, fast-pitch, your-tts, glow-tts, tacotron2-ddc, tacotron2-dca]
