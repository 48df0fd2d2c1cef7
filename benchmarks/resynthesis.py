"""`resynthesis` beside `--keep-timing`, and that beside its encoder and decoder in float32."""

import functools

import numpy as np
import onnx
import onnxruntime
import torch

import voxveil
from benchmarks import speech
from benchmarks.timing import at_most, cpu_seconds, faster
from voxveil.audio import SAMPLE_RATE
from voxveil.methods.base import Equipment, Utterance
from voxveil.methods.resynthesis import ResynthesisSettings, conversion, load_transform
from voxveil.methods.resynthesis.hearing import Listener
from voxveil.models.selection import select_models
from voxveil.models.split_voice import SplitVoice
from voxveil.models.tts.base import VoiceDraw
from voxveil.models.whisper_weights import EarlyEncoder
from voxveil.workflow.converters import path_of

TIMED = {"keep_timing": True, "converter_minutes": 0.5}  # its speed does not depend on training
DECODER_INPUTS = "/Add_output_0", "/Cast_2_output_0"


def stock_decoder(voice):
    model, settings = onnx.load(voice), onnxruntime.SessionOptions()
    for name in DECODER_INPUTS:
        model.graph.value_info.append(onnx.helper.make_tensor_value_info(name, 1, [None] * 3))
    graph = onnx.utils.Extractor(model).extract_model(list(DECODER_INPUTS), ["output"])
    settings.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph.SerializeToString(), settings)
    return lambda z: session.run(
        None, dict(zip(DECODER_INPUTS, (z[None], np.ones_like(z[None, :1])), strict=True))
    )


def run(options):
    chosen, settings = select_models(options.models), ResynthesisSettings(**TIMED)
    encoder = chosen["encoder"][0].fetch()
    voices = tuple(voice.fetch() for voice in chosen["voices"] if voice.architecture == "piper")
    listed = [own[-1] for own in speech.readers(options.corpora)]
    if not (converter := path_of(Equipment(encoder, voices), settings)).exists():
        out = options.scratch / "out"  # a first job trains it
        voxveil.sanitize(listed[0].path, out, models=options.models, skip_audit=True, **TIMED)
    disguise = conversion.load(settings, Equipment(encoder, voices, converter))
    resynthesize = load_transform(
        ResynthesisSettings(), Equipment(encoder, voices, aligner=chosen["guide"][0].fetch())
    )
    listener, voice, random = (
        Listener(encoder.path),
        SplitVoice(voices[0].path),
        np.random.default_rng(0),
    )
    encode, decode = EarlyEncoder(encoder.path).requires_grad_(False), stock_decoder(voices[0].path)

    def costs(clip, text):
        frames = int(len(clip) / SAMPLE_RATE * voice.frame_rate)
        latents = random.standard_normal((192, frames), np.float32)
        return [
            cpu_seconds(lambda: disguise(Utterance(clip, text=text), random)),
            cpu_seconds(lambda: encode(torch.from_numpy(clip)[None])),
            cpu_seconds(lambda: decode(latents)),
            cpu_seconds(lambda: listener.features(clip)),
            cpu_seconds(lambda: voice.decode(latents)),
        ]

    whole = list(zip(speech.decoded(listed), (clip.text for clip in listed), strict=True))
    short = [(clip[: 3 * SAMPLE_RATE], " ".join(text.split()[:7])) for clip, text in whole]
    costs(*whole[0])
    resynthesize(Utterance(whole[0][0], text=whole[0][1]), random)  # loads its models
    yield at_most(
        "The default beside --keep-timing, for each second",
        *(
            sum(
                cpu_seconds(functools.partial(transform, utterance, random))
                for clip, text in whole
                for utterance in [
                    Utterance(clip, text=text, voice=VoiceDraw.from_generator(random))
                ]
            )
            * SAMPLE_RATE
            / sum(len(clip) for clip, _ in whole)
            for transform in (resynthesize, disguise)
        ),
        1,
    )
    for label, clips in (("Clips of 3 s", short), ("Whole clips", whole)):
        seconds = sum(len(clip) for clip, _ in clips) / SAMPLE_RATE
        ours, *parts = np.sum([costs(*clip) for clip in clips], axis=0) / seconds
        yield faster(f"{label}, for each second", ours, parts[0] + parts[1], 2)
        yield faster("  the encoder", parts[2], parts[0])
        yield faster("  the decoder", parts[3], parts[1])
