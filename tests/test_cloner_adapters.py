"""The real cloners' environments and adapters.

The `cloner_libraries` tests install each library into voxveil's cache and run it on tiny random
weights. Functions named `save_*` and `shrink_*` run in the cloner's Python, not in this one.
"""

import dataclasses
import hashlib
import http.server
import inspect
import json
import shutil
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import builders
import numpy as np
import pytest
import soundfile

from voxveil.errors import ModelError
from voxveil.models.cloners import adapters, environment
from voxveil.models.cloners.environment import CLONERS, ClonerEnvironment
from voxveil.models.cloners.process import ClonerError, ClonerProcess

TEXT = "Hello there."

# Like Coqui, it takes a file that exists for complete.
FETCHER = """
import pathlib, sys
action, adapter, model, weights = sys.argv[1:]
path = pathlib.Path(weights, model, "model.pth")
with open(path.parents[2] / "fetches", "a") as log:
    print(model, file=log)
if not path.exists():
    path.parent.mkdir()
    path.write_text("half")
    if pathlib.Path(__file__).with_name("outage").exists():
        raise ConnectionError("the line dropped\\nCheck your settings.")
    path.write_text("whole")
"""


@pytest.fixture
def unbuilt(tmp_path, monkeypatch):
    """An environment that needs one local wheel, and whose adapter only writes a file."""
    with zipfile.ZipFile(tmp_path / "tiny_cloner-1-py3-none-any.whl", "w") as wheel:
        info = "tiny_cloner-1.dist-info"
        wheel.writestr("tiny_cloner.py", "")
        wheel.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: tiny-cloner\nVersion: 1\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        wheel.writestr(f"{info}/RECORD", "")
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    monkeypatch.setenv("VOXVEIL_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(environment, "ADAPTERS", builders.write_text(tmp_path / "a.py", FETCHER))
    return ClonerEnvironment("tiny", "first", ("tiny-cloner==1",))


def pretend_installed(cloner):
    cloner.python.parent.mkdir(parents=True)
    cloner.python.symlink_to(sys.executable)
    (cloner.folder / "venv/installed").touch()
    return cloner


@pytest.fixture
def built(unbuilt):
    return pretend_installed(unbuilt)


def test_two_downloads_at_once_build_one_environment(unbuilt, tmp_path, monkeypatch):
    leftover = builders.write_text(unbuilt.folder / "venv/half-installed", "")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "tiny_cloner-1-py3-none-any.whl"))
    assert unbuilt.cached() is None
    with ThreadPoolExecutor() as pool:
        markers = list(pool.map(ClonerEnvironment.download, [unbuilt] * 2))
    assert markers == [unbuilt.cached()] * 2
    assert (unbuilt.folder / "fetches").read_text() == "first\n"
    assert not leftover.exists()
    subprocess.run([unbuilt.python, "-E", "-c", "import tiny_cloner"], check=True)


def test_a_requirement_that_cannot_be_had_is_named(unbuilt):
    cloner = dataclasses.replace(unbuilt, requirements=("tiny-cloner==2",))
    with pytest.raises(ModelError, match=r"^No matching distribution found for tiny-cloner==2$"):
        cloner.download()
    assert cloner.cached() is None


def test_a_broken_download_is_discarded_and_finished_ones_are_kept(built, tmp_path):
    built.download()
    second = dataclasses.replace(built, model="second")
    (tmp_path / "outage").touch()
    with pytest.raises(ModelError, match=r"^the line dropped$"):
        second.download()
    assert second.cached() is None
    (tmp_path / "outage").unlink()
    second.download()
    assert [path.read_text() for path in built.weights.glob("*/model.pth")] == ["whole"] * 2
    assert built.cached()


def test_the_marker_names_the_model_and_nothing_of_the_machine(built):
    assert json.loads(built.download().read_text()) == {
        "adapter": "tiny",
        "model": "first",
        "requirements": ["tiny-cloner==1"],
    }


def test_an_environment_whose_python_is_gone_is_not_cached(built):
    built.download()
    built.python.unlink()
    assert built.cached() is None


def test_deleted_weights_are_missed_by_every_model(built):
    second = dataclasses.replace(built, model="second")
    built.download()
    second.download()
    shutil.rmtree(built.weights)
    assert built.cached() is None
    built.download()
    assert second.cached() is None


def test_a_cache_that_cannot_be_written_is_a_model_error(unbuilt, tmp_path):
    (tmp_path / "cache").touch()
    with pytest.raises(ModelError, match="Not a directory"):
        unbuilt.download()


def test_every_cloner_has_an_adapter_and_coqui_has_one_environment():
    cloners = [cloner for cloner, _ in CLONERS.values()]
    assert {cloner.adapter for cloner in cloners} == set(adapters.LOADERS)
    assert len(set(cloners)) == 8
    assert len({cloner.folder for cloner in cloners}) == 3


def test_the_script_runs_without_voxveil_and_names_missing_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("VOXVEIL_CACHE", str(tmp_path))
    python, *script = pretend_installed(CLONERS["qwen3-tts"][0]).command()
    with pytest.raises(ClonerError, match="the weights are not in"):
        ClonerProcess([python, "-S", *script]).start()


def test_a_serving_cloner_cannot_connect():
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as server:
        code = (
            "import runpy, socket, sys;"
            f"sys.addaudithook(runpy.run_path({adapters.__file__!r})['refuse_network']);"
            f"socket.socket().connect({server.server_address})"
        )
        run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "stays offline" in run.stderr


def test_freevcs_encoder_is_fetched_once_and_never_while_serving(tmp_path):
    remote = builders.write_text(tmp_path / "remote/encoder.pt", "weights")
    with pytest.raises(FileNotFoundError, match="is missing"):
        adapters._local_copy(remote.as_uri(), tmp_path, fetch=False)
    adapters._local_copy(remote.as_uri(), tmp_path, fetch=True)
    remote.unlink()
    assert adapters._local_copy(remote.as_uri(), tmp_path, fetch=False).read_text() == "weights"


def test_language_tags_become_the_models_own_names():
    assert adapters.spoken("zh-CN", adapters.QWEN_LANGUAGES) == "Chinese"
    assert adapters.spoken("FR", adapters.YOUR_TTS_LANGUAGES) == "fr-fr"
    with pytest.raises(ValueError, match="does not speak 'fr', only en"):
        adapters.spoken("fr", adapters.ENGLISH)


def without_weights(name, cache, monkeypatch):
    """The cloner's installed libraries, seen from an empty cache."""
    cloner = CLONERS[name][0]
    cloner.install()
    venv = cloner.folder / "venv"
    monkeypatch.setenv("VOXVEIL_CACHE", str(cache))
    cloner.weights.mkdir(parents=True)
    (cloner.folder / "venv").symlink_to(venv)
    return cloner


def source_of_calls(functions, folder):
    calls = (f"{inspect.getsource(function)}{function.__name__}(folder)" for function in functions)
    return "\n".join(["import pathlib", f"folder = pathlib.Path({str(folder)!r})", *calls])


def run_in(cloner, functions, folder):
    code = source_of_calls(functions, folder)
    run = subprocess.run([cloner.python, "-E", "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr


@contextmanager
def hub_serving(folder, model):
    repository, commit = model.split("@")
    files = builders.contents(folder)
    pages = {f"/{repository}/resolve/{commit}/{name}": data for name, data in files.items()}
    listing = {"id": repository, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
    pages[f"/api/models/{repository}/revision/{commit}"] = json.dumps(listing).encode()

    class Hub(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            page = pages.get(self.path, b"")
            self.send_response(200 if self.path in pages else 404)
            self.send_header("X-Repo-Commit", commit)
            self.send_header("ETag", f'"{hashlib.sha256(page).hexdigest()}"')
            self.send_header("Content-Length", str(len(page)))
            self.end_headers()
            return page

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def check_the_reference_decides(process, folder, transcript="", text=TEXT):
    """One reference gives one clone, so a difference between two comes from the references."""
    ann, bob = (builders.write_clip(folder / f"{seed}.wav", seed) for seed in (1, 2))
    first, other, again = (process.clone(path, text, "en", transcript) for path in (ann, bob, ann))
    assert np.isfinite(first).all()
    assert first.std() > 0
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    with pytest.raises(ClonerError, match="does not speak"):
        process.clone(ann, text, "cy", transcript)
    return first


def save_qwen(folder):
    import json

    import torch
    from qwen_tts.core import Qwen3TTSTokenizerV2Config, Qwen3TTSTokenizerV2Model
    from qwen_tts.core.models import Qwen3TTSConfig, Qwen3TTSForConditionalGeneration
    from safetensors.torch import save_file
    from tokenizers.pre_tokenizers import ByteLevel
    from transformers import EncodecFeatureExtractor

    def save(build, config_class, config, folder):
        model = build(config_class(**config))
        # The library's own starting values would let nothing of the input through.
        for name, tensor in model.state_dict().items():
            if tensor.dim() > 1:
                tensor.normal_(0, 1 if "embed" in name else tensor[0].numel() ** -0.5)
            if name.startswith("talker") and "o_proj" in name:  # the speaker is one token of many
                tensor.mul_(30)
        folder.mkdir()
        save_file(model.state_dict(), folder / "model.safetensors", {"format": "pt"})
        config = config | {"model_type": config_class.model_type}
        (folder / "config.json").write_text(json.dumps(config))

    torch.manual_seed(0)
    small = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "head_dim": 8}
    small |= {"num_attention_heads": 2, "num_key_value_heads": 2}
    controls = ["eos_token", "think", "nothink", "think_bos", "think_eos", "pad", "bos"]
    talker = small | {f"codec_{name}_id": 100 + i for i, name in enumerate(controls)}
    talker |= {
        "vocab_size": 64 + 1024,
        "text_vocab_size": 300,
        "text_hidden_size": 16,
        "num_code_groups": 2,
        "spk_id": {},
        "codec_language_id": {"english": 110},
        "rope_scaling": {"rope_type": "default", "mrope_section": [2, 1, 1], "interleaved": True},
        "code_predictor_config": small | {"vocab_size": 64, "num_code_groups": 2},
    }
    config = {f"tts_{name}_token_id": 290 + i for i, name in enumerate(["pad", "bos", "eos"])}
    config |= {
        "tts_model_type": "base",
        "talker_config": talker,
        "speaker_encoder_config": {"enc_dim": 16, "enc_channels": [16, 16, 16, 16, 48]},
    }
    save(Qwen3TTSForConditionalGeneration, Qwen3TTSConfig, config, folder)

    codec = small | {"codebook_size": 64, "codebook_dim": 16, "num_quantizers": 2}
    encoder = {"num_filters": 2, "upsample_groups": 16, "vector_quantization_hidden_dimension": 16}
    config = {
        "encoder_valid_num_quantizers": 2,
        "encoder_config": codec | encoder,
        "decoder_config": codec | {"latent_dim": 16, "decoder_dim": 32},
    }
    save(Qwen3TTSTokenizerV2Model, Qwen3TTSTokenizerV2Config, config, folder / "speech_tokenizer")
    EncodecFeatureExtractor().save_pretrained(folder / "speech_tokenizer")

    special = ["<|im_start|>", "<|im_end|>"]
    documents = {
        "vocab": {letter: i for i, letter in enumerate(sorted(ByteLevel.alphabet()))},
        "tokenizer_config": {
            "tokenizer_class": "Qwen2Tokenizer",
            "additional_special_tokens": special,
        },
        "preprocessor_config": {"processor_class": "Qwen3TTSProcessor"},
        "generation_config": {"do_sample": True},
    }
    for name, document in documents.items():
        (folder / f"{name}.json").write_text(json.dumps(document))
    (folder / "merges.txt").write_text("#version: 0.2\n")


@pytest.mark.cloner_libraries
def test_qwen_downloads_and_clones_with_and_without_a_transcript(tmp_path, monkeypatch):
    cloner = without_weights("qwen3-tts", tmp_path / "cache", monkeypatch)
    run_in(cloner, [save_qwen], tmp_path / "hub")
    with hub_serving(tmp_path / "hub", cloner.model) as endpoint:
        monkeypatch.setenv("HF_ENDPOINT", endpoint)
        assert cloner.download() == cloner.cached()
    with ClonerProcess(cloner.command()) as process:
        by_embedding = check_the_reference_decides(process, tmp_path)
        in_context = check_the_reference_decides(process, tmp_path, "Bonjour à tous.")
    assert not np.array_equal(by_embedding, in_context)


def save_coqui(folder):
    import json
    import os

    import torch

    os.environ["TTS_HOME"] = str(folder)
    from TTS.encoder.configs.speaker_encoder_config import SpeakerEncoderConfig
    from TTS.encoder.utils.generic_utils import setup_encoder_model
    from TTS.tts.configs.fast_pitch_config import FastPitchConfig
    from TTS.tts.configs.glow_tts_config import GlowTTSConfig
    from TTS.tts.configs.speedy_speech_config import SpeedySpeechConfig
    from TTS.tts.configs.tacotron2_config import Tacotron2Config
    from TTS.tts.configs.vits_config import VitsConfig
    from TTS.tts.models import setup_model as build_tts
    from TTS.vc.configs.freevc_config import FreeVCConfig
    from TTS.vc.layers.freevc.wavlm.wavlm import WavLM, WavLMConfig
    from TTS.vc.models import freevc
    from TTS.vocoder.configs import HifiganConfig, MultibandMelganConfig
    from TTS.vocoder.models import setup_model as build_vocoder

    def place(name):
        path = folder / "tts" / name.replace("/", "--")
        path.mkdir(parents=True)
        return path

    def save(build, config, path):
        weights = build(config).state_dict()
        for name, tensor in weights.items():
            if ".post." in name:  # a flow starts as the identity, which ignores the speaker
                tensor.normal_(0, 0.3)
            if name.endswith("stopnet.1.linear_layer.bias"):  # Tacotron must not stop at once
                tensor.fill_(-10)
        torch.save({"model": weights, "r": 2}, path / "model_file.pth")
        config.save_json(path / "config.json")

    torch.manual_seed(0)
    narrow = {"upsample_initial_channel": 32}
    hifigan = HifiganConfig()
    hifigan.generator_model_params |= narrow
    melgan = MultibandMelganConfig()
    for name, config in {"hifigan_v2": hifigan, "multiband-melgan": melgan}.items():
        # The generator alone, as in checkpoints that keep the discriminator apart.
        path = place(f"vocoder_models/en/ljspeech/{name}")
        weights = build_vocoder(config).model_g.state_dict()
        torch.save({"model": weights, "model_disc": {}}, path / "model_file.pth")
        config.save_json(path / "config.json")

    speedy, pitch = SpeedySpeechConfig(), FastPitchConfig()
    pitch.model_args.hidden_channels = 16
    phonemes = {"use_phonemes": True, "phonemizer": "gruut", "phoneme_language": "en-us"}
    tacotron = {"max_decoder_steps": 10, "r": 2}
    for name, config in {
        "speedy-speech": speedy,
        "fast_pitch": pitch,
        "glow-tts": GlowTTSConfig(num_flow_blocks_dec=1, **phonemes),
        "tacotron2-DDC": Tacotron2Config(double_decoder_consistency=True, **tacotron),
    }.items():
        save(build_tts, config, place(f"tts_models/en/ljspeech/{name}"))
    # This one is on Hugging Face.
    repository, commit = folder / "hub/models--tts-hub--tacotron2_dca-en-ljspeech", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(commit)
    config = Tacotron2Config(attention_type="dynamic_convolution", **tacotron)
    save(build_tts, config, repository / "snapshots" / commit)

    wavlm = {"encoder_layers": 1, "encoder_embed_dim": 48, "encoder_ffn_embed_dim": 16}
    wavlm["conv_feature_layers"] = "[(8,10,5)] + [(8,3,2)] * 4 + [(8,2,2)] * 2"
    weights = WavLM(WavLMConfig(wavlm)).state_dict()
    torch.save({"cfg": wavlm, "model": weights}, place("wavlm") / "WavLM-Large.pt")
    layers = {"lstm": torch.nn.LSTM(40, 256, 3), "linear": torch.nn.Linear(256, 256)}
    weights = torch.nn.ModuleDict(layers).state_dict()
    torch.save({"model_state": weights}, folder / "speaker_encoder.pt")
    encoder = freevc.SpeakerEncoderEx(folder / "speaker_encoder.pt")
    freevc.SpeakerEncoderEx = lambda address: encoder
    config = FreeVCConfig()
    sizes = narrow | {"ssl_dim": 48, "inter_channels": 16, "hidden_channels": 16}
    config.model_args.update(sizes | {"use_spk": True})
    save(freevc.FreeVC, config, place("voice_conversion_models/multilingual/vctk/freevc24"))

    path = place("tts_models/multilingual/multi-dataset/your_tts")
    training = ("num_loader_workers", "num_classes_in_batch", "num_utter_per_class")
    config = SpeakerEncoderConfig(**dict.fromkeys(training, 1))
    config.model_params = {"model_name": "resnet", "input_dim": 80, "proj_dim": 16}
    torch.save({"model": setup_encoder_model(config).state_dict()}, path / "model_se.pth")
    config.save_json(path / "config_se.json")
    speakers = {name: {"name": name, "embedding": [1.0] * 16} for name in ("one", "two")}
    (path / "speakers.json").write_text(json.dumps(speakers))
    (path / "language_ids.json").write_text(json.dumps({"en": 0, "fr-fr": 1, "pt-br": 2}))
    config = VitsConfig()
    config.model_args.update(
        {
            "hidden_channels": 16,
            "num_layers_text_encoder": 1,
            "upsample_initial_channel_decoder": 32,
            "init_discriminator": False,
            "use_d_vector_file": True,
            "d_vector_file": [str(path / "speakers.json")],
            "d_vector_dim": 16,
            "use_language_embedding": True,
            "language_ids_file": str(path / "language_ids.json"),
            "speaker_encoder_model_path": str(path / "model_se.pth"),
            "speaker_encoder_config_path": str(path / "config_se.json"),
        }
    )
    config.__post_init__()
    save(build_tts, config, path)


@pytest.fixture(scope="module")
def coqui_cache(tmp_path_factory):
    cache = tmp_path_factory.mktemp("coqui")
    with pytest.MonkeyPatch.context() as monkeypatch:
        cloner = without_weights("your-tts", cache, monkeypatch)
        run_in(cloner, [save_coqui], cloner.weights)
    return cache


@pytest.mark.cloner_libraries
@pytest.mark.parametrize("name", [n for n, (c, _) in CLONERS.items() if "tts_models" in c.model])
def test_coqui_clones(name, coqui_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("VOXVEIL_CACHE", str(coqui_cache))
    # SpeedySpeech's convolutions need 13 symbols and 25 frames. Untrained, each gets one frame.
    text = "Hello there, and welcome to everyone." if name == "speedy-speech" else TEXT
    with ClonerProcess(CLONERS[name][0].command()) as process:
        check_the_reference_decides(process, tmp_path, text=text)


def shrink_chatterbox(folder):
    """Its sizes are in its code, not in its files, and random weights never stop speaking."""
    from chatterbox.models.s3gen import s3gen
    from chatterbox.models.t3 import T3
    from chatterbox.models.t3.llama_configs import LLAMA_CONFIGS
    from s3tokenizer.model_v2 import S3TokenizerV2

    def override(owner, name, **fixed):
        original = getattr(owner, name)
        setattr(owner, name, lambda *values, **options: original(*values, **options | fixed))

    LLAMA_CONFIGS["Llama_520M"].update(num_hidden_layers=1, intermediate_size=16)
    S3TokenizerV2.__init__.__defaults__[0].n_audio_layer = 1
    override(s3gen, "UpsampleConformerEncoder", num_blocks=1, linear_units=16)
    override(s3gen, "ConditionalDecoder", n_blocks=1, num_mid_blocks=1, channels=[32])
    override(s3gen, "HiFTGenerator", base_channels=32)
    override(T3, "inference", max_new_tokens=30)


def save_chatterbox(folder):
    import torch
    from chatterbox.tts import T3, S3Gen, VoiceEncoder
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, models

    torch.manual_seed(0)
    folder.mkdir()
    for name, build in {"ve": VoiceEncoder, "t3_cfg": T3, "s3gen": S3Gen}.items():
        weights = {key: tensor.contiguous() for key, tensor in build().state_dict().items()}
        save_file(weights, folder / f"{name}.safetensors")
    tokens = ["[STOP]", "[UNK]", "[START]", *"Helothr."]
    vocabulary = {token: i for i, token in enumerate(tokens)}
    Tokenizer(models.BPE(vocabulary, [], unk_token="[UNK]")).save(str(folder / "tokenizer.json"))


@pytest.mark.cloner_libraries
def test_chatterbox_clones(tmp_path, monkeypatch):
    cloner = without_weights("chatterbox", tmp_path / "cache", monkeypatch)
    snapshot = cloner.weights / cloner.model.partition("@")[2]
    run_in(cloner, [shrink_chatterbox, save_chatterbox], snapshot)
    python, flag, *script = cloner.command()
    launch = (
        f"{source_of_calls([shrink_chatterbox], snapshot)}\n"
        "import runpy, sys\n"
        "sys.argv.pop(0)\n"
        "sys.path.append(str(pathlib.Path(sys.argv[0]).resolve().parent))\n"
        "runpy.run_path(sys.argv[0], run_name='__main__')"
    )
    with ClonerProcess([python, flag, "-c", launch, *script]) as process:
        check_the_reference_decides(process, tmp_path)


@pytest.mark.published_weights
@pytest.mark.parametrize("name", CLONERS)
def test_the_published_cloner_clones(name, tmp_path):
    cloner = CLONERS[name][0]
    cloner.download()
    with ClonerProcess(cloner.command()) as process:
        text = "The morning train was late again, so we walked along the river."
        # A buzz gives it some voice, and what it then says is a reference with a transcript.
        speech = process.clone(
            builders.write_clip(tmp_path / "buzz.wav", seconds=5), text, "en", ""
        )
        soundfile.write(tmp_path / "speech.wav", speech, builders.RATE)
        clone = process.clone(tmp_path / "speech.wav", "We were home before it rained.", "en", text)
    assert 1 < len(clone) / builders.RATE < 10
    assert clone.std() > 0.005
