import sys

import numpy as np
import pytest
from builders import write_clip, write_text

from voxveil.audio.encoding import encode
from voxveil.audio.files import read_clip
from voxveil.models.cloners import process
from voxveil.models.cloners.process import ClonerError, ClonerProcess
from voxveil.models.registry import PUBLISHED
from voxveil.workflow.gathering import CLONE_TEXT

MOODY = """
import json, os, shutil, sys, time
print("loading...")
print(json.dumps({"ready": True}), flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if request["text"] == "crash":
        sys.exit("text too short")
    if request["text"] == "hang":
        time.sleep(60)
    if request["text"] == "speak":
        shutil.copy(request["reference"], request["output"])
    print(json.dumps({"error": "no"} if request["text"] == "refuse" else {"ok": True}), flush=True)
"""


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("crash", "crashed: text too short"),
        ("hang", "no answer"),
        ("refuse", "no"),
        ("lie", "unusable"),
    ],
)
def test_a_cloner_that_fails_is_an_error_and_then_carries_on(tmp_path, monkeypatch, text, message):
    monkeypatch.setattr(process, "CLONE_SECONDS", 3)
    reference = write_clip(tmp_path / "a.wav")
    with ClonerProcess([sys.executable, str(write_text(tmp_path / "c.py", MOODY))]) as cloner:
        with pytest.raises(ClonerError, match=message):
            cloner.clone(reference, text, "en", "")
        assert len(cloner.clone(reference, "speak", "en", "")) == 24_000


def test_the_stand_in_takes_its_voice_from_the_reference(real_corpora, ge2e, tmp_path):
    voices, clones = [], []
    with ClonerProcess(PUBLISHED["stand-in"].fetch().command) as cloner:
        for speaker in sorted(real_corpora.glob("LibriSpeech/*/*/"))[:8]:
            reference, other = map(read_clip, sorted(speaker.rglob("*.flac"))[3:5])
            (tmp_path / "reference.wav").write_bytes(encode(reference, "wav"))
            clones.append(
                ge2e.embed(cloner.clone(tmp_path / "reference.wav", CLONE_TEXT, "en", ""))
            )
            voices.append(ge2e.embed(other))
    assert np.sum((np.stack(clones) @ np.stack(voices).T).argmax(axis=1) == np.arange(8)) >= 6
