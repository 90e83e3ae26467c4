"""Voices and recurrent layers beside onnxruntime."""

import numpy as np
import onnx
import onnxruntime
import pytest
import real_models
from running import assert_close, run_cli, run_peer


@pytest.mark.parametrize(("name", "share"), [("piper", 1e-3), ("lstm", 1e-5)])
def test_they_agree_fused_and_unfused(name, share):
    path, inputs = real_models.path_of(name), real_models.inputs_of(name)
    expected = run_peer(path, inputs)
    for options in [], ["--no-fuse"]:
        assert_close(run_cli(path, inputs, *options)[0], expected, share)


def cut_at_the_spectrum(model):
    """Makes outputs of Kokoro's STFT, and of the node that joins its magnitudes and phases, which it returns.

    Kokoro takes the phase of bins that are only rounding noise, so that onnxruntime does not even agree with itself
    at another level of optimisation. Both sides have to be given the same spectrum."""
    graph = model.graph
    transform = next(node for node in graph.node if node.op_type == "STFT")
    follows = {transform.output[0]}
    for node in graph.node:
        if follows.intersection(node.input):
            follows.update(node.output)
            if node.op_type == "Concat":
                break
    for name in transform.output[0], node.output[0]:
        graph.output.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None))
    return node


def test_kokoro_is_as_loud_as_in_onnxruntime():
    """With the phase -pi in place of +pi in its real bins, it is twice as loud."""
    path, inputs = real_models.path_of("kokoro"), real_models.inputs_of("kokoro")
    ours, theirs = run_cli(path, inputs)[0][0], onnxruntime.InferenceSession(str(path)).run(None, inputs)[0]
    assert ours.shape == theirs.shape
    assert ours.std() == pytest.approx(theirs.std(), rel=0.25)


def test_kokoro_agrees_on_both_sides_of_its_phases():
    model, inputs = onnx.load(real_models.path_of("kokoro")), real_models.inputs_of("kokoro")
    joining = cut_at_the_spectrum(model)
    waveform, bins, spectrum = run_peer(model, inputs)
    name = model.graph.output.pop().name
    joining.output[0] = "unread"
    model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, spectrum.shape))
    (our_waveform, our_bins), _ = run_cli(model, inputs | {name: spectrum})
    assert np.isfinite(waveform).all()
    assert_close([our_waveform], [waveform], 1e-3)
    # These are of the sines of angles up to 10,000, which f32 holds to 0.001.
    assert_close([our_bins], [bins], 2e-2)
