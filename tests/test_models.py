import contextlib
import hashlib
import http.server
import os
import threading
from functools import partial

import builders
import librosa
import numpy as np
import pytest
import torch
from builders import buzz, cli, write_text
from speechbrain.inference import EncoderClassifier
from speechbrain.lobes.features import Fbank
from speechbrain.lobes.models.ECAPA_TDNN import ECAPA_TDNN
from speechbrain.lobes.models.ResNet import ResNet
from speechbrain.lobes.models.Xvector import Xvector
from speechbrain.processing.features import InputNormalization

from voxveil.audio.files import read_clip
from voxveil.errors import InputError, ModelError
from voxveil.models.registry import PUBLISHED
from voxveil.models.selection import select_models
from voxveil.models.verifiers.eres2net import ERes2Net
from voxveil.models.verifiers.speechbrain_models import Ecapa


def own_model(tmp_path, architecture, path):
    entry = f"surrogates:\n  - architecture: {architecture}\n    path: {path}\n"
    return select_models(str(write_text(tmp_path / "models.yaml", entry)))["surrogates"][0]


@pytest.fixture(scope="module")
def ecapa(tmp_path_factory):
    path = builders.random_checkpoint("ecapa", tmp_path_factory.mktemp("ecapa"))
    network = ECAPA_TDNN(**builders.ECAPA_RECIPE).eval()
    network.load_state_dict(torch.load(path))
    return network, path


def speechbrains_embedding(network, mels):
    modules = {
        "compute_features": Fbank(n_mels=mels),
        "mean_var_norm": InputNormalization(norm_type="sentence", std_norm=False),
        "embedding_model": network,
    }
    embedding = EncoderClassifier(modules, {}).encode_batch(torch.from_numpy(buzz())).flatten()
    return embedding / embedding.norm()


@contextlib.contextmanager
def serving(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def test_ecapa_agrees_with_speechbrains_own_inference(ecapa, tmp_path):
    network, path = ecapa
    verifier = own_model(tmp_path, "ecapa", path.parent).fetch().load_verifier()
    assert isinstance(verifier, Ecapa)
    ours = verifier.embed(buzz())
    np.testing.assert_allclose(ours, speechbrains_embedding(network, 80), atol=1e-5)


def test_the_standard_preset_trains_with_ecapa_from_the_hub(ecapa, tmp_path):
    source, weights = PUBLISHED["ecapa"].source, ecapa[1].read_bytes()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            known = self.path == f"/{source.repository}/resolve/{source.revision}/{ecapa[1].name}"
            self.send_response(200 if known else 404)
            self.send_header("X-Repo-Commit", source.revision)
            self.send_header("ETag", f'"{hashlib.sha256(weights).hexdigest()}"')
            self.send_header("Content-Length", str(len(weights) * known))
            self.end_headers()
            return known

        def do_GET(self):
            self.wfile.write(weights * self.do_HEAD())

    with serving(Hub) as endpoint:
        env = os.environ | {"HF_ENDPOINT": endpoint, "HF_HUB_CACHE": str(tmp_path / "hub")}
        clip = builders.write_clip(tmp_path / "a.wav")
        flags = ["--method=enkidu", "--steps=1", "--skip-audit"]
        run = cli("protect", clip, tmp_path / "out", *flags, env=env)
    assert run.returncode == 0, run.stderr
    assert hashlib.sha256(weights).hexdigest() in (tmp_path / "out/release.json").read_text()


def test_ge2e_hears_the_mel_spectrogram_that_it_was_trained_on(ge2e):
    theirs = librosa.feature.melspectrogram(
        y=buzz(), sr=16_000, n_fft=400, hop_length=160, n_mels=40
    )
    np.testing.assert_allclose(ge2e.mel(torch.from_numpy(buzz())), theirs, rtol=1e-2, atol=1e-5)


def separates_speakers(verifier, corpora):
    speakers = sorted(corpora.glob("LibriSpeech/*/*/"))[:8]
    clips = [read_clip(path) for s in speakers for path in sorted(s.rglob("*.flac"))[3:5]]
    embeddings = torch.stack([verifier.embed(clip) for clip in clips])
    nearest = (embeddings @ embeddings.T).fill_diagonal_(-1).argmax(dim=1)
    return nearest.tolist() == [index ^ 1 for index in range(16)]


def test_ge2e_tells_real_speakers_apart(ge2e, real_corpora):
    assert separates_speakers(ge2e, real_corpora)


@pytest.mark.published_weights
@pytest.mark.parametrize("name", ["ecapa", "xvector", "resnet", "campplus", "eres2net"])
def test_the_published_verifiers_tell_real_speakers_apart(real_corpora, name):
    assert separates_speakers(PUBLISHED[name].fetch().load_verifier(), real_corpora)


@pytest.mark.parametrize(
    ("architecture", "network", "mels"),
    [("xvector", partial(Xvector, in_channels=24), 24), ("resnet", ResNet, 80)],
)
def test_other_speechbrain_verifiers_agree_with_its_inference(
    tmp_path, architecture, network, mels
):
    network = network().eval()
    torch.save(network.state_dict(), tmp_path / "embedding_model.ckpt")
    ours = own_model(tmp_path, architecture, ".").fetch().load_verifier().embed(buzz())
    np.testing.assert_allclose(ours, speechbrains_embedding(network, mels), atol=1e-3)


def test_eres2net_is_fetched_from_modelscope_once(tmp_path, monkeypatch):
    network = ERes2Net().eval()
    torch.save(network.state_dict(), tmp_path / "served")
    asked = []

    class ModelScope(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write((tmp_path / "served").read_bytes())

    with serving(ModelScope) as endpoint:
        monkeypatch.setenv("MODELSCOPE_ENDPOINT", endpoint)
        monkeypatch.setenv("VOXVEIL_CACHE", str(tmp_path / "cache"))
        PUBLISHED["eres2net"].fetch()
        verifier = PUBLISHED["eres2net"].fetch().load_verifier()
    assert asked == [
        "/api/v1/models/iic/speech_eres2net_sv_en_voxceleb_16k/repo"
        "?Revision=v1.0.2&FilePath=pretrained_eres2net.ckpt"
    ]
    assert torch.equal(verifier.embed(buzz()), network.embed(buzz()))
    assert (
        round(sum(p.numel() for p in verifier.parameters()) / 1e6, 2) == 6.61
    )  # as its makers state


def test_the_wav2vec2_verifier_pools_the_second_layer_of_torchaudios_network():
    verifier, clip = PUBLISHED["wav2vec2-stats"].fetch().load_verifier(), torch.from_numpy(buzz())
    (_, frames), _ = verifier.network.extract_features(((clip - clip.mean()) / clip.std())[None])
    pooled = torch.cat([frames[0].mean(dim=0), frames[0].std(dim=0)])
    np.testing.assert_allclose(verifier.embed(buzz()), pooled / pooled.norm(), atol=1e-4)


def test_the_recogniser_hears_speech_and_invents_nothing_in_silence():
    recogniser = PUBLISHED["whisper-tiny"].fetch().load()
    speech = PUBLISHED["piper-john"].fetch().load_voice().speak("The library opens in the morning.")
    assert "library opens in the morning" in recogniser.transcribe(speech, "en").lower()
    assert recogniser.transcribe(np.zeros(32_000, np.float32), "fr") == ""
    assert recogniser.knows("zh-CN")
    assert not recogniser.knows("kab")


def test_campplus_loads_from_a_folder_and_passes_gradients(tmp_path):
    builders.random_checkpoint("campplus", tmp_path)
    verifier = own_model(tmp_path, "campplus", ".").fetch().load_verifier()
    batch = torch.from_numpy(np.stack([buzz(0), buzz(1)])).requires_grad_()
    embeddings = verifier(batch)
    embeddings[:, 0].sum().backward()
    np.testing.assert_allclose(embeddings[1].detach(), verifier.embed(buzz(1)), atol=1e-5)
    assert batch.grad.isfinite().all()
    assert batch.grad.any()


def test_a_checkpoint_that_holds_code_is_refused_and_not_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    torch.save(Payload(), tmp_path / "pretrained.pt")
    with pytest.raises(ModelError, match="not a weights-only ge2e checkpoint"):
        own_model(tmp_path, "ge2e", ".").fetch().load_verifier()
    assert not (tmp_path / "ran").exists()


def test_a_folder_with_no_weights_is_named(tmp_path):
    with pytest.raises(ModelError, match=r"no file like embedding_model\.ckpt"):
        own_model(tmp_path, "ecapa", ".").fetch()


@pytest.mark.parametrize(
    ("text", "most", "surrogates", "judges"),
    [
        ("", None, "ge2e whisper-stats", "wav2vec2-stats"),
        ("", 1, "ge2e", "whisper-stats wav2vec2-stats"),
        ("judges: [ge2e]", None, "whisper-stats", "ge2e"),
        ("surrogates: [whisper-stats]", 1, "whisper-stats", "ge2e wav2vec2-stats"),
    ],
)
def test_a_presets_verifier_is_trained_against_or_judges(tmp_path, text, most, surrogates, judges):
    selection = select_models(
        str(write_text(tmp_path / "m.yaml", f"preset: compact\n{text}")), most
    )
    assert [model.name for model in selection["surrogates"]] == surrogates.split()
    assert [model.name for model in selection["judges"]] == judges.split()


def test_a_models_file_starts_from_a_preset(tmp_path):
    path = write_text(tmp_path / "m.yaml", "\ufeffPreset: Compact\r\nSurrogates: [GE2E, ecapa]\r\n")
    selection = select_models(str(path))
    assert [model.name for model in selection["surrogates"]] == ["ge2e", "ecapa"]
    assert selection["voices"] == select_models("compact")["voices"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("surogates: [ge2e]", "Did you mean 'surrogates'"),
        ("surrogates: [ecappa]", "Did you mean 'ecapa'"),
        ("recogniser: [whisper-tiny, whisper-base]", "takes one model"),
        ("judges: [{architecture: ecapa, path: ., name: ecapa}]", "two models are called ecapa"),
        ("surrogates: []", "lists no model"),
        ("surrogates: [piper-john]", "not a verifier"),
        ("surrogates: [{architecture: ge2e}]", "path: Field required"),
        ("surrogates: [ge2e]\nsurrogates: [ecapa]", "given twice"),
        ("surrogates: [", "not valid YAML"),
        ("", "must list models by role"),
    ],
)
def test_a_faulty_models_file_is_explained(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        select_models(str(write_text(tmp_path / "m.yaml", text)))
