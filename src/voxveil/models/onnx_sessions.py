"""Running an ONNX graph."""

import onnx
import onnxruntime


def open_session(model: onnx.ModelProto) -> onnxruntime.InferenceSession:
    """Return a single-threaded CPU session for `model`: the workers share out the cores."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
