"""How a release scores on the clips that training did not see.

    python benchmarks/studies/protection.py OUT --verifiers MODELS

Each verifier listed under `surrogates` in MODELS scores every such clip against each speaker's
clean voice: the mean embedding of their training clips. Thresholds come from the clean scores.
"""

import argparse
from pathlib import Path

import numpy as np
from pystoi import stoi

from voxveil.audio import SAMPLE_RATE
from voxveil.audio.files import read_clip
from voxveil.models.selection import select_models
from voxveil.schemas.tables import LEDGER, SPEAKERS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("out", type=Path)
parser.add_argument("--verifiers", default="compact")
arguments = parser.parse_args()
work = Path(f"{arguments.out}.work")

ledger = {row.utterance_id: row for row in LEDGER.read(work / "ledger", "benchmark")}
speakers = SPEAKERS.read(work / "speakers", "benchmark")
seen = {name for speaker in speakers for name in speaker.trained_on}
unseen = [row for name, row in ledger.items() if name not in seen and row.status == "released"]
clean = [read_clip(Path(row.source_path)) for row in unseen]
released = [read_clip(arguments.out / row.released_path) for row in unseen]
own = np.array([[row.speaker_id == speaker.speaker_id for speaker in speakers] for row in unseen])

pairs = list(zip(clean, released, strict=True))
stois = [stoi(before, after, SAMPLE_RATE) for before, after in pairs]
snr = np.mean([10 * np.log10(before.var() / (after - before).var()) for before, after in pairs])
print(f"{len(unseen)} clips, {len(speakers)} speakers: STOI {np.mean(stois):.3f}, SNR {snr:.1f} dB")

for model in select_models(arguments.verifiers)["surrogates"]:
    verifier = model.fetch().load_verifier()

    def embed(clips, verifier=verifier):
        return np.stack([verifier.embed(clip).numpy() for clip in clips])

    voices = np.stack(
        [
            embed(read_clip(Path(ledger[name].source_path)) for name in speaker.trained_on).mean(0)
            for speaker in speakers
        ]
    )
    voices /= np.linalg.norm(voices, axis=1, keepdims=True)
    before, after = embed(clean) @ voices.T, (embed(released) @ voices.T)[own]
    same, other = before[own], before[~own]
    candidates = np.sort(before, axis=None)
    gaps = [abs(np.mean(same < t) - np.mean(other >= t)) for t in candidates]
    print(f"{model.name}: cosine {same.mean():.3f} clean, {after.mean():.3f} released")
    thresholds = {
        "EER": candidates[np.argmin(gaps)],
        "1% false acceptance": np.quantile(other, 0.99),
    }
    for name, threshold in thresholds.items():
        print(
            f"  at {name} ({threshold:.3f}) it rejects {np.mean(after < threshold):.1%} of "
            f"released and {np.mean(same < threshold):.1%} of clean clips"
        )
