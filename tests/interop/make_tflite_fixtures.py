"""Converts small models with TensorFlow, and records what LiteRT makes of them.

With a folder as its argument it writes all models there. Without one it writes those of tests/fixtures/tflite.
Each NAME.npz has "in.NAME" and "out.NAME" by the signature's names.
"""

import os
import sys
import tempfile
from pathlib import Path

os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"

import keras
import numpy as np
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter, OpResolverType

RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.standard_normal(shape).astype("float32")


def network():
    layers = keras.layers
    keras.utils.set_random_seed(0)
    biased = {"bias_initializer": "random_normal"}
    picture = keras.Input((13, 12, 3), name="picture")
    x = layers.Conv2D(8, 3, strides=2, padding="same", activation="relu", name="stem", **biased)(picture)
    y = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="relu6", name="wide", **biased)(x)
    y = layers.Conv2D(8, (3, 5), padding="same", activation="hard_swish", name="narrow", **biased)(y)
    gate = layers.Dense(8, activation="sigmoid", name="gate")(layers.GlobalAveragePooling2D(keepdims=True)(y))
    x = layers.ZeroPadding2D(((1, 0), (0, 2)))(x + y * gate)
    x = layers.Concatenate()([layers.MaxPool2D(3, 2, "same")(x), layers.AveragePooling2D(3, 2, "same")(x)])
    x = layers.Conv2DTranspose(4, 3, 2, "same", name="up", **biased)(x)
    x = layers.Resizing(5, 7)(x)
    logits = layers.Dense(10, name="head", **biased)(layers.Flatten()(x))
    return keras.Model(picture, {"logits": logits, "shares": layers.Softmax()(logits)})


def encoder():
    layers = keras.layers
    ids = keras.Input((6,), dtype="int32", name="ids")
    x = layers.Embedding(80, 16)(ids)
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 8)(x, x))
    return keras.Model(ids, {"states": layers.Dense(64, activation="gelu")(x)})


def operators(x, n):
    nn, y = tf.nn, tf.nn.conv2d(x, floats(1, 1, 4, 4), 1, "VALID")
    results = [
        nn.conv2d(x, floats(3, 2, 4, 5), (1, 2), "VALID"),
        nn.conv2d(x, floats(3, 2, 4, 5), 1, "SAME", dilations=(2, 1)),
        nn.conv2d(x, floats(2, 2, 2, 6), (2, 1), "SAME"),
        nn.depthwise_conv2d(x, floats(2, 3, 4, 1), (1, 2, 2, 1), "SAME"),
        nn.conv2d_transpose(x, floats(3, 2, 3, 4), (2, 14, 12, 3), (2, 3), "VALID"),
        nn.conv2d_transpose(x, floats(4, 1, 3, 4), (2, 11, 8, 3), 2, "SAME"),
        nn.avg_pool2d(x, (2, 3), (1, 2), "SAME"),
        nn.max_pool2d(x, (3, 2), (2, 1), "VALID"),
        *(
            resize(x, (9, 3), align_corners=corners, half_pixel_centers=half)
            for resize in (tf.compat.v1.image.resize_bilinear, tf.compat.v1.image.resize_nearest_neighbor)
            for corners, half in ((False, False), (True, False), (False, True))
        ),
        *(nn.depth_to_space(x, 2), nn.space_to_depth(x, 2)),
        *(tf.maximum(y, floats(4)), tf.minimum(y, floats(4, 1)), y / (x * x + 1), floats(6, 1, 4) - y),
        *(nn.leaky_relu(y, 0.3), nn.elu(y), nn.gelu(y, True), tf.tanh(y), tf.exp(y), tf.sin(y), tf.cos(y), -y),
        *(tf.math.rsqrt(tf.abs(y) + 1), tf.math.log(tf.square(y) + 1), tf.math.squared_difference(x, y)),
        *(tf.round(x * 3), tf.floor(x), tf.math.ceil(x), tf.sign(x), tf.pow(2.0, x), x // 0.3, x % 0.3, n // 3, n % -3),
        *(tf.where(y > x, y, 0.5), tf.logical_or(x <= 0, tf.not_equal(x, y)), tf.cast(x * 3, tf.int32)),
        *(tf.reduce_sum(y, (0, -1)), tf.reduce_max(y, 3, True), tf.reduce_mean(y, (1, 2)), tf.reduce_min(x)),
        *(tf.reduce_prod(y, 1), tf.reduce_any(x > 1, 2), tf.argmax(y, 1), tf.argmin(x, -1, tf.int32)),
        *(*nn.top_k(x, 2), tf.cumsum(x, 1, True, True), nn.log_softmax(y), nn.l2_normalize(x, -1)),
        tf.pad(y, [[0, 0], [1, 2], [0, 1], [2, 0]], constant_values=1.5),
        tf.pad(y, [[0, 0], [2, 1], [0, 3], [0, 0]], "REFLECT"),
        tf.pad(x, [[0, 0], [1, 1], [0, 1], [0, 0]], "SYMMETRIC"),
        *(tf.concat([y, x], 1), tf.stack([x, y], -1), *tf.unstack(y, axis=0), *tf.split(y, 2, 2)),
        *(*tf.split(x, [1, -1], 1), tf.transpose(y, (2, 0, 3, 1)), tf.tile(n, [2]), tf.reverse(x, [1])),
        *(
            y[1, ::-2, 1:-1],
            x[:, -1, :, 2],
            x[:, n[0] : n[0] + 2],
            x[:, n[0]],
            tf.slice(x, [0, n[0], 1, 0], [1, -1, 2, 4]),
        ),
        *(tf.gather(y, n[:2], axis=2), tf.gather_nd(x, [[1, 2], [0, 5]]), tf.range(n[0], n[1] + 5)),
        *(tf.fill(n[:2], 2.5), tf.matmul(x, y, adjoint_a=True), tf.matmul(x[0], y[1], adjoint_b=True)),
    ]
    return {f"y{index:02}": result for index, result in enumerate(results)}


def blocks(x):
    spread = tf.space_to_batch(x, (2, 3), ((1, 2), (0, 2)))
    rows = tf.space_to_batch(x[:, 0], (3,), ((2, 0),))
    return {
        "spread": spread,
        "woven": tf.batch_to_space(tf.tanh(spread), (3, 2), ((1, 0), (2, 1))),
        "rows": tf.batch_to_space(tf.tanh(rows), (2,), ((0, 1),)),
    }


def looping(x, n):
    weights = tf.constant(floats(4, 4))

    def turn(count, state):
        return count + 1, tf.cond(count % 2 == 0, lambda: tf.tanh(state @ weights), lambda: state + 1)

    return {"state": tf.while_loop(lambda count, _: count < n, turn, (0, x))[1]}


def converter_of(function, inputs, folder):
    module = tf.Module()
    module.call = tf.function(function, autograph=False)
    specs = {name: tf.TensorSpec.from_tensor(tf.constant(value), name) for name, value in inputs.items()}
    tf.saved_model.save(module, folder, module.call.get_concrete_function(**specs))
    return tf.lite.TFLiteConverter.from_saved_model(folder)


def quantised(converter, kind):
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if kind == "f16":
        converter.target_spec.supported_types = [tf.float16]
    if kind == "int8":
        converter.representative_dataset = lambda: ([floats(1, 13, 12, 3)] for _ in range(30))
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type, converter.inference_output_type = tf.uint8, tf.int8
    return converter


def write(folder, name, converter, inputs):
    content = converter.convert()
    (folder / f"{name}.tflite").write_bytes(content)
    kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
    outputs = Interpreter(model_content=content, experimental_op_resolver_type=kernels).get_signature_runner()(**inputs)
    arrays = {f"in.{key}": value for key, value in inputs.items()}
    np.savez(folder / f"{name}.npz", **arrays, **{f"out.{key}": value for key, value in outputs.items()})


def main(folder, writes_all):
    folder.mkdir(exist_ok=True)
    of_keras, model = tf.lite.TFLiteConverter.from_keras_model, network()
    codes = np.clip(floats(8, 13, 12, 3) * 32 + 128, 0, 255).astype("uint8")
    write(folder, "int8", quantised(of_keras(model), "int8"), {"picture": codes})
    functions = {
        "looping": (looping, {"x": floats(2, 4), "n": np.array(5, "int32")}),
        "blocks": (blocks, {"x": floats(2, 5, 4, 2)}),
        "unknown": (lambda x: {"y": tf.nn.relu(tf.linalg.diag(x))}, {"x": floats(3)}),
    }
    if writes_all:
        pictures = {"picture": floats(3, 13, 12, 3)}
        write(folder, "float", of_keras(model), pictures)
        for kind in "f16", "dynamic":
            write(folder, kind, quantised(of_keras(model), kind), pictures)
        write(folder, "encoder", of_keras(encoder()), {"ids": RANDOM.integers(0, 80, (3, 6), "int32")})
        functions["operators"] = (operators, {"x": floats(2, 6, 4, 4), "n": np.array([1, 3, -7], "int32")})
    for name, (function, inputs) in functions.items():
        with tempfile.TemporaryDirectory() as saved:
            write(folder, name, converter_of(function, inputs, saved), inputs)


if __name__ == "__main__":
    given = sys.argv[1:]
    main(Path(given[0]) if given else Path(__file__).parents[1] / "fixtures" / "tflite", bool(given))
