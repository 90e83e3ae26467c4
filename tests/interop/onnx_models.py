"""ONNX models with weights in every place that the format has for them. Running this file writes the fixtures."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

PLACES = ["initializer", "constant", "floats", "sparse", "sparse_constant", "branch", "branch_constant", "function"]
WIDTH = 4


def floats(name, shape=None):
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def constant(name, array):
    return helper.make_node("Constant", [], [name], value=numpy_helper.from_array(np.asarray(array)))


def model_of(nodes, inputs, outputs, initializers=None, **more):
    tensors = [numpy_helper.from_array(np.asarray(array), name) for name, array in (initializers or {}).items()]
    graph = helper.make_graph(nodes, "main", inputs, outputs, tensors)
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    return helper.make_model(graph, ir_version=10, opset_imports=opsets, **more)


def sparse_of(array, name=""):
    positions = np.flatnonzero(array)
    values = numpy_helper.from_array(array.ravel()[positions], name)
    return helper.make_sparse_tensor(values, numpy_helper.from_array(positions), array.shape)


def weight_for(place, random):
    array = random.standard_normal((WIDTH,) if place == "floats" else (WIDTH, WIDTH), dtype=np.float32)
    if place.startswith("sparse"):
        array[0, 1] = array[2, 2] = 0
    return array


def chain(layers):
    """x goes through one product for each (name, place, array). `flag` picks the branches with weights."""
    model = model_of([], [floats("x", [2, WIDTH]), helper.make_tensor_value_info("flag", TensorProto.BOOL, [])], [])
    graph, last = model.graph, "x"
    for index, (name, place, array) in enumerate(layers):
        result = f"h{index}"
        product = helper.make_node("MatMul" if array.ndim == 2 else "Mul", [last, name], [result])
        if place == "initializer":
            graph.initializer.append(numpy_helper.from_array(array, name))
        elif place == "constant":
            graph.node.append(constant(name, array))
        elif place == "floats":
            graph.node.append(helper.make_node("Constant", [], [name], value_floats=array.tolist()))
        elif place == "sparse":
            graph.sparse_initializer.append(sparse_of(array, name))
        elif place == "sparse_constant":
            graph.node.append(helper.make_node("Constant", [], [name], sparse_value=sparse_of(array)))
        elif place == "function":
            nodes = [constant(name, array), helper.make_node("MatMul", ["a", name], ["b"])]
            model.functions.append(
                helper.make_function("local", f"F{index}", ["a"], ["b"], nodes, model.opset_import[:1])
            )
            product = helper.make_node(f"F{index}", [last], [result], domain="local")
        else:
            product.output[0] = f"then{index}"
            then = helper.make_graph([product], "then", [], [floats(f"then{index}", [2, WIDTH])])
            if place == "branch":
                then.initializer.append(numpy_helper.from_array(array, name))
            else:
                then.node.insert(0, constant(name, array))
            nodes = [helper.make_node("Neg", [last], [f"else{index}"])]
            other = helper.make_graph(nodes, "else", [], [floats(f"else{index}", [2, WIDTH])])
            product = helper.make_node("If", ["flag"], [result], then_branch=then, else_branch=other)
        graph.node.append(product)
        last = result
    graph.output.append(floats(last, [2, WIDTH]))
    return model


def with_roles():
    """One tensor of each role, none of them under a name that tells."""
    nodes = [
        constant("a", np.float32([1, 1, 0.8, 1 / 3])),
        helper.make_node("Resize", ["x", "", "a"], ["small"]),
        helper.make_node("Resize", ["x", "", "b"], ["other"]),
        helper.make_node("BatchNormalization", ["small", "c", "d", "e", "f"], ["normed"], epsilon=1e-12),
        helper.make_node("Max", ["normed", "g"], ["bounded"]),
        helper.make_node("QuantizeLinear", ["bounded", "h"], ["codes"]),
        helper.make_node("DequantizeLinear", ["codes", "h"], ["values"]),
        helper.make_node("MatMul", ["values", "i"], ["scores"]),
        helper.make_node("Add", ["scores", "j"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["y"]),
    ]
    initializers = {
        "b": np.float32([1, 1, 0.8, 0.8]),
        "c": np.float32([2**-15, 2]),
        "d": np.float32([0.5, 1]),
        "e": np.float32([0.25, -1]),
        "f": np.float32([1e-9, 4]),
        "g": np.float32(-np.inf),
        "h": np.float32(0.0123),
        "i": np.arange(16 * 16, dtype=np.float32).reshape(16, 16) % 7 / 8 - 0.25,
        "j": np.triu(np.full((16, 16), np.finfo(np.float32).min), 1),
    }
    outputs = [floats("y", [1, 2, 16, 16]), floats("other", [1, 2, 16, 38])]
    return model_of(nodes, [floats("x", [1, 2, 20, 48])], outputs, initializers)


def write_fixtures(folder):
    folder.mkdir(exist_ok=True)
    values = np.arange(1, WIDTH * WIDTH + 1, dtype=np.float32).reshape(WIDTH, WIDTH)
    layers = [
        (place, place, (values[0] if place == "floats" else values) + index) for index, place in enumerate(PLACES)
    ]
    onnx.save(chain(layers), folder / "places.onnx")
    onnx.save(with_roles(), folder / "roles.onnx")


if __name__ == "__main__":
    write_fixtures(Path(__file__).parents[1] / "fixtures/onnx")
