"""Writes tests/fixtures/operators, the seeds of the fuzz target `onnx-run`: the smallest case of each operator."""

from pathlib import Path

import microsoft_cases
import quantised_cases
import test_classical
import test_optimised_models
from onnx import helper, numpy_helper
from running import Builder


def cases(count):
    """Models with their inputs."""
    for seed in range(count):
        for family in microsoft_cases.FAMILIES:
            family(builder := Builder(seed))
            yield test_optimised_models.model_of(builder), builder.inputs
        for family in quantised_cases.FAMILIES:
            family(builder := quantised_cases.QuantisedBuilder(seed))
            yield builder.model(), builder.inputs
    for op, arrays, attributes in test_classical.NODES:
        inputs = {f"x{index}": each[:4] for index, each in enumerate(arrays)}
        types = [
            helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
            for each in inputs.values()
        ]
        yield test_classical.model_of(op, types, **attributes), inputs
    rows, labels = test_classical.X[:12], test_classical.TARGETS["integers"][:12]
    for model in (test_classical.svm.SVC(probability=True, random_state=0), test_classical.svm.SVR()):
        yield test_classical.converted(model, rows, labels), {"X": rows[:2]}
    yield test_classical.converted(test_classical.linear_model.LogisticRegression(), rows, labels), {"X": rows[:2]}


def with_inputs(model, inputs):
    model.graph.initializer.extend(numpy_helper.from_array(each, f"given {name}") for name, each in inputs.items())
    return model


if __name__ == "__main__":
    folder = Path(__file__).parents[1] / "fixtures" / "operators"
    folder.mkdir(exist_ok=True)
    seen = set()
    for model in sorted((with_inputs(*case) for case in cases(30)), key=lambda model: model.ByteSize()):
        if fresh := [node.op_type for node in model.graph.node if node.op_type not in seen]:
            seen.update(fresh)
            (folder / f"{fresh[0]}.onnx").write_bytes(model.SerializeToString())
