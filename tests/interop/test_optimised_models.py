"""onnxruntime's own float operators, and the models that its optimisers write with them."""

import numpy as np
import onnx
import onnxruntime
import pytest
import real_models
from microsoft_cases import FAMILIES, node
from onnx import helper
from running import Builder, RefusedError, assert_close, run_cli, run_peer
from test_running import SEEDS, failures_of
from test_shapes import computed, inferred, size_of


def model_of(builder):
    model = builder.model()
    model.opset_import.append(helper.make_opsetid("com.microsoft", 1))
    outputs = [value for value in model.graph.output if value.name]
    model.graph.ClearField("output")
    model.graph.output.extend(outputs)
    return model


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.__name__)
def test_random_cases_agree_with_onnxruntime(family):
    judged = []

    def check(builder):
        family(builder)
        model = model_of(builder)
        try:
            expected = run_peer(model, builder.inputs)
        except Exception:  # It lacks some combinations, and its exceptions share no other base.
            return
        judged.append(builder)
        actual = run_cli(model, builder.inputs)[0]
        for item, rows in enumerate(getattr(builder, "valid_rows", [])):
            for present in [*actual[1:], *expected[1:]]:
                present[item, :, rows:] = 0
        assert_close(actual, expected, label=onnx.printer.to_text(model.graph.node[-1]))

    failures = failures_of(check, [(seed, Builder(seed)) for seed in range(SEEDS)])
    assert not failures, f"{len(failures)} differ:\n" + "\n".join(failures[:3])
    assert len(judged) >= 0.75 * SEEDS


@pytest.mark.parametrize("parts", [2, 3])
def test_packed_heads_agree_with_separate_ones(parts):
    """onnxruntime takes them only on a GPU."""
    separate, packed = Builder(0), Builder(0)
    values = [separate.values([2, 5, 3, 4]) for _ in range(3)]
    node(separate, "MultiHeadAttention", *[separate.given(each.reshape(2, 5, 12)) for each in values], num_heads=3)
    arrays = [each.reshape(2, 5, 12) for each in values[:-parts]] + [np.stack(values[-parts:], 3)]
    node(packed, "MultiHeadAttention", *map(packed.given, arrays), num_heads=3)
    assert_close(run_cli(model_of(packed), packed.inputs)[0], run_peer(model_of(separate), separate.inputs))


def test_what_is_not_implemented_is_refused_by_name():
    builder = Builder(0)
    x, weight = builder.input([1, 2, 4]), builder.weight([4, 12])
    node(builder, "Attention", x, weight, num_heads=1, do_rotary=1)
    node(builder, "MultiHeadAttention", x, x, x, num_heads=1, outputs=4)
    node(builder, "Gelu", x, novel=1)
    with pytest.raises(RefusedError, match=r"attribute 'do_rotary'.*attribute 'novel'.*output 'qk'"):
        run_cli(model_of(builder), builder.inputs)


def optimised_minilm(target, halves=False):
    from onnxruntime.transformers import optimizer

    model = optimizer.optimize_model(str(real_models.path_of("minilm")), "bert", 12, 384, opt_level=0)
    if halves:
        model.convert_float_to_float16(use_symbolic_shape_infer=True)
    model.save_model_to_file(str(target))


def extended(name, target):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(target)
    onnxruntime.InferenceSession(str(real_models.path_of(name)), options)


OPTIMISED = {
    "minilm": ("minilm", optimised_minilm, {"Attention", "SkipLayerNormalization", "BiasGelu"}),
    "minilm-f16": ("minilm", lambda target: optimised_minilm(target, halves=True), {"Attention"}),
    "minilm-extended": ("minilm", lambda target: extended("minilm", target), {"FusedMatMul"}),
    "mobilenet-extended": ("mobilenet-v2", lambda target: extended("mobilenet-v2", target), {"FusedConv"}),
}


@pytest.mark.parametrize("case", OPTIMISED)
def test_optimised_models_run_and_have_a_shape_on_every_edge(case, tmp_path):
    name, optimise, operators = OPTIMISED[case]
    optimise(tmp_path / "model.onnx")
    model, inputs = onnx.load(tmp_path / "model.onnx"), real_models.inputs_of(name, tokens=24)
    assert operators <= {each.op_type for each in model.graph.node if each.domain == "com.microsoft"}
    share = 1e-2 if case.endswith("f16") else 1e-4
    assert_close(run_cli(tmp_path / "model.onnx", inputs)[0], run_peer(model, inputs), share)
    types = inferred(model, tmp_path / "bare.onnx")
    sizes = {"batch_size": 1, "sequence_length": 24}
    for value, (dtype, shape) in computed(model, inputs).items():
        assert (types[value]["dtype"], [size_of(axis, sizes) for axis in types[value]["shape"]]) == (dtype, shape), (
            value
        )
