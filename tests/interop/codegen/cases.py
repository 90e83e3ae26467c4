"""Small graphs for the code generator: one for each node kind of Burn 0.14's importer, and some beyond them."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

LAST = np.iinfo(np.int64).max
# What named axes are in the run that onnxruntime judges. A crate's own test picks other sizes.
SIZES = {"batch": 3, "rows": 7, "columns": 6, "tokens": 5}


class Graph:
    """Writes a graph with inputs for it. Every value that no node reads becomes an output."""

    def __init__(self, opset):
        self.random = np.random.default_rng(0)
        self.opset = opset
        self.nodes, self.weights, self.declared, self.inputs, self.also_outputs = [], [], [], {}, []
        self.needs_its_inputs = False

    def given(self, array, shape=None, name=None):
        array = np.asarray(array)
        name = name or "abcdefghijklmnopqrstuvw"[len(self.inputs)]
        self.inputs[name] = array
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.declared.append(helper.make_tensor_value_info(name, element, array.shape if shape is None else shape))
        return name

    def values(self, shape, dtype="float32"):
        shape = [SIZES.get(axis, axis) for axis in shape]
        if dtype == "float32":
            return np.asarray(self.random.standard_normal(shape), dtype)
        return np.asarray(self.random.integers(*((0, 2) if dtype == "bool" else (-4, 5)), shape), dtype)

    def input(self, *shape, dtype="float32", name=None):
        return self.given(self.values(shape, dtype), shape, name)

    def exactly(self, values, dtype="int64"):
        """An input for which random values would not do."""
        self.needs_its_inputs = True
        return self.given(np.asarray(values, dtype))

    def fixed(self, values, dtype=None, name=None):
        array = np.asarray(values, dtype)
        array = array.astype("float32") if dtype is None and array.dtype == "float64" else array
        self.weights.append(numpy_helper.from_array(array, name or f"onnx::weight_{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, name=None):
        return self.fixed(self.values(shape), name=name)

    def positive(self, *shape):
        return self.fixed(np.abs(self.values(shape)) + 0.5)

    def node(self, op, *inputs, outputs=1, name="", **attributes):
        """Numbers and lists among the inputs become constants."""
        inputs = [each if isinstance(each, str) else self.fixed(each) for each in inputs]
        names = [f"{op}_{len(self.nodes)}_{index}" for index in range(outputs)]
        self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def axis_of(self, value, axis):
        """As PyTorch's exporter reads a size, into a list of one."""
        return self.node("Unsqueeze", self.node("Gather", self.node("Shape", value), axis), [0])

    def model(self):
        read = {name for node in self.nodes for name in node.input}
        names = [name for node in self.nodes for name in node.output if name not in read] + self.also_outputs
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "case", self.declared, outputs, self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)


CASES = {}
RELEASES = ("0.22", "0.21", "0.14")
MODERN = RELEASES[:2]


def case(*expected, opset=21, releases=RELEASES):
    """`expected` is what the code must hold, so that no case passes by being folded away. Each is a text, or one for
    0.14 and one from 0.21 on."""

    def register(write):
        CASES[write.__name__.rstrip("_")] = (write, opset, expected, releases)

    return register


def build(name) -> tuple[Graph, onnx.ModelProto]:
    write, opset, _, _ = CASES[name]
    graph = Graph(opset)
    write(graph)
    return graph, graph.model()


@case("Conv1d<B>")
def conv1d(g):
    x = g.input("batch", 4, 11)
    g.node("Conv", x, g.weight(6, 2, 3), g.weight(6), group=2, strides=[2], pads=[1, 1], dilations=[2])
    g.node("Conv", x, g.weight(2, 4, 2), pads=[0, 3])


@case("Conv2d<B>")
def conv2d(g):
    x = g.input("batch", 4, 9, 8)
    g.node("Conv", x, g.weight(6, 2, 3, 2), g.weight(6), group=2, strides=[2, 1], pads=[1, 2, 1, 2], dilations=[1, 2])
    g.node("Conv", x, g.weight(2, 4, 3, 3), pads=[0, 1, 2, 3])
    g.node("Conv", x, g.weight(2, 4, 2, 3), auto_pad="SAME_LOWER", strides=[2, 2])
    g.node(
        "Add",
        g.node("Conv", g.input(1, 2, "rows", "columns"), g.weight(3, 2, 2, 3), auto_pad="SAME_UPPER"),
        g.weight(3, 1, 1),
    )


@case("Conv3d<B>")
def conv3d(g):
    x = g.input(1, 2, 4, 5, 6)
    g.node("Conv", x, g.weight(3, 2, 2, 3, 2), g.weight(3), strides=[1, 2, 1], pads=[1, 0, 1, 1, 0, 1])
    g.node("Conv", x, g.weight(2, 1, 2, 2, 2), group=2, pads=[1, 0, 0, 0, 1, 2])


@case("ConvTranspose2d<B>", "with_padding_out")
def conv_transpose2d(g):
    x = g.input("batch", 4, 4, 5)
    g.node("ConvTranspose", x, g.weight(4, 3, 3, 2), g.weight(6), group=2, strides=[2, 1], pads=[1, 0, 1, 0])
    g.node("ConvTranspose", x, g.weight(4, 2, 2, 2), group=2)
    g.node("ConvTranspose", x, g.weight(4, 2, 3, 3), strides=[2, 3], pads=[1, 1, 1, 1], output_padding=[1, 2])
    g.node("ConvTranspose", x, g.weight(4, 1, 4, 4), pads=[0, 2, 1, 0], dilations=[1, 2])
    g.node("ConvTranspose", x, g.weight(4, 1, 3, 3), strides=[2, 2], auto_pad="SAME_UPPER")


@case("ConvTranspose3d<B>", "ConvTranspose1d<B>")
def conv_transpose3d(g):
    g.node(
        "ConvTranspose",
        g.input(1, 2, 3, 3, 2),
        g.weight(2, 3, 2, 3, 2),
        g.weight(3),
        strides=[2, 1, 2],
        pads=[0, 1, 0] * 2,
    )
    g.node("ConvTranspose", g.input(2, 2, 5), g.weight(2, 3, 3), strides=[2], output_padding=[1])


@case("Linear<B>")
def linear(g):
    x = g.input("batch", 4)
    g.node("Gemm", x, g.weight(5, 4), g.weight(5), transB=1)
    g.node("Gemm", x, g.weight(4, 4), g.weight(1, 4))
    g.node("Gemm", g.input(4, 2), g.weight(4, 3), g.weight(2, 1), transA=1, alpha=0.5, beta=2.0)
    g.node("Gemm", x, g.input(2, 4), transB=1)
    g.node("Add", g.weight(3), g.node("MatMul", g.input(2, "tokens", 4), g.weight(4, 3)))
    g.node("MatMul", g.input(4), g.weight(4, 3))
    # Neither of these is a bias: the product has another reader, and the constant another shape.
    product = g.node("MatMul", x, g.weight(4, 3))
    g.node("Add", product, g.weight(3))
    g.node("Relu", product)
    g.node("Add", g.node("MatMul", g.input(3, 4), g.weight(4, 3)), g.weight(3, 1))


@case("BatchNormConfig")
def batch_norm(g):
    for shape, settings in (([], {}), ([5], {"epsilon": 0.1}), ([2, 4], {"momentum": 0.99})):
        g.node(
            "BatchNormalization",
            g.input("batch", 3, *shape),
            g.weight(3),
            g.weight(3),
            g.weight(3),
            g.positive(3),
            **settings,
        )
    # Without the default epsilon this would divide by zero.
    g.node("BatchNormalization", g.input(2, 2), g.weight(2), g.weight(2), g.weight(2), [0.0, 1e-6])
    g.node("BatchNormalization", g.input(2, 2), g.weight(2), g.weight(2), g.weight(2), g.positive(2), epsilon=0.0)


@case("LayerNorm<B>")
def layer_norm(g):
    x = g.input("batch", 3, 4)
    g.node("LayerNormalization", x, g.weight(4), g.weight(4), epsilon=0.01)
    g.node("LayerNormalization", x, g.weight(4))
    g.node("LayerNormalization", x, g.weight(3, 4), g.weight(3, 4), axis=1)


@case({"0.21": "PReluConfig::new().with_num_parameters(3)", "0.14": ".clamp_max("})
def prelu(g):
    x = g.input("batch", 3, 2, 3)
    for shape in ([3, 1, 1], [1], [3]):
        g.node("PRelu", x, g.weight(*shape))


@case("MaxPool1d")
def max_pool1d(g):
    x = g.input("batch", 2, 10)
    g.node("MaxPool", x, kernel_shape=[3])
    g.node("MaxPool", x, kernel_shape=[3], strides=[2], pads=[1, 1], dilations=[2])
    g.node("MaxPool", x, kernel_shape=[3], strides=[2], ceil_mode=1)


@case("MaxPool2d")
def max_pool2d(g):
    x = g.input("batch", 2, 7, 8)
    g.node("MaxPool", x, kernel_shape=[3, 2], strides=[2, 1], pads=[1, 0, 1, 0])
    g.node("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1)
    g.node("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], auto_pad="SAME_UPPER")
    g.node("MaxPool", x, kernel_shape=[3, 3], strides=[3, 2], pads=[2, 0, 0, 1], ceil_mode=1)


@case("AvgPool1d")
def avg_pool1d(g):
    x = g.input("batch", 2, 10)
    for counts in (0, 1):
        g.node("AveragePool", x, kernel_shape=[3], strides=[2], pads=[1, 1], count_include_pad=counts)
        g.node("AveragePool", x, kernel_shape=[3], pads=[2, 0], count_include_pad=counts)


@case("AvgPool2d")
def avg_pool2d(g):
    x = g.input("batch", 2, 7, 8)
    g.node("AveragePool", x, kernel_shape=[3, 2], pads=[1, 1, 1, 1])
    g.node("AveragePool", x, kernel_shape=[2, 2], strides=[2, 1], auto_pad="SAME_LOWER")
    for counts in (0, 1):
        g.node(
            "AveragePool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4, ceil_mode=1, count_include_pad=counts
        )


@case("AdaptiveAvgPool1d", "AdaptiveAvgPool2d")
def global_avg_pool(g):
    for shape in (["tokens"], ["rows", "columns"], [2, 3, 2]):
        g.node("GlobalAveragePool", g.input("batch", 2, *shape))
    g.node("GlobalMaxPool", g.input(2, 2, 3, 4))


@case("DropoutConfig::new(0.25)")
def dropout(g):
    g.node("Dropout", g.input("batch", 4), 0.25)


@case("Interpolate1d", "Interpolate2d")
def resize(g):
    x = g.input("batch", 2, 4, 5)
    g.node("Resize", g.input(1, 2, "rows", "columns"), "", [1.0, 1, 2, 3])
    g.node(
        "Resize", g.input(2, 2, 5), "", "", [2, 2, 8], coordinate_transformation_mode="asymmetric", nearest_mode="floor"
    )
    for mode in ("nearest", "linear", "cubic"):
        for coordinates in ("half_pixel", "align_corners", "asymmetric"):
            g.node("Resize", x, "", "", [7, 3], axes=[2, 3], mode=mode, coordinate_transformation_mode=coordinates)
    g.node("Resize", x, "", [1.0, 1, 1.6, 0.7], mode="linear")
    g.node("Resize", g.input(1, 2, 6), "", [1.0, 1, 2], mode="linear")
    g.node("Resize", g.input(1, 2, 6), "", [1.0, 1, 2])


@case(".select(")
def resize_on_ties(g):
    """From 14 to 16, place 8 lies on the edge of 7, and f32 puts it before that."""
    downwards = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    g.node("Resize", g.input(1, 2, 14), "", "", [1, 2, 16], **downwards)
    g.node("Resize", g.input(1, 1, "rows", "columns"), "", "", [16, 46], axes=[2, 3], **downwards)
    x = g.given(g.values([1, 1, 14]), [1, 1, "open"])
    g.node("Resize", x, "", "", g.exactly([16]), axes=[2], **downwards)


@case("Embedding<B>")
def embedding_from_the_end(g):
    table = g.weight(5, 3)
    g.node("Gather", table, g.exactly([[-1, 0, -5], [4, -2, 2]]))
    g.node("Gather", table, g.exactly([-3, 1]))


@case()
def infinities(g):
    a = g.exactly([np.inf, -np.inf, 1, 2, np.inf, -np.inf, 100, -100], "float32")
    b = g.exactly([1, 2, np.inf, -np.inf, np.inf, -np.inf, 100, 3], "float32")
    for mask in [1, 0, 1, 0, 1, 0, 1, 0], [0, 1, 0, 1, 0, 1, 0, 1]:
        g.node("Where", g.exactly(mask, "bool"), a, b)
    for op in "Min", "Max":
        g.node(op, a, b)
        g.node(op, a, b, 50.0)
    g.node("Clip", a, g.exactly(-7, "float32"), g.exactly(7, "float32"))
    g.node("LeakyRelu", a)
    g.node("PRelu", a, [0.5])
    g.node("Softplus", a)
    g.node("ReduceLogSumExp", g.exactly([[-np.inf, -np.inf], [-np.inf, 1]], "float32"), [1])


@case(" % 256")
def narrow_integers(g):
    wide = g.exactly([200, -200, 70000, 5])
    for to in TensorProto.UINT8, TensorProto.INT8, TensorProto.INT16:
        narrow = g.node("Cast", wide, to=to)
        g.node("Cast", g.node("Add", narrow, narrow), to=TensorProto.FLOAT)


@case("Param<Tensor<B, 2>>", "Param<Tensor<B, 2, Int>>", "Param<Tensor<B, 2, Bool>>")
def constant(g):
    def node(values):
        return g.node("Constant", value=numpy_helper.from_array(values))

    x = g.input(2, 3)
    g.node("Add", x, node(g.values([2, 3])))
    g.node("Mul", x, g.node("Constant", value_float=2.5))
    g.node("Sub", g.weight(3), x)
    g.node("Add", g.input(2, 3, dtype="int64"), node(np.array([[1, -2, 3], [70000, 5, 2**24 + 1]])))
    g.node("Where", node(g.values([2, 3], "bool")), x, 0.0)
    g.node("Transpose", g.node("Exp", g.weight(2, 3)))


@case("::full(", "::zeros(", "::ones(")
def constant_of_shape(g):
    shape = g.node("Shape", g.input("batch", 2, "tokens"))
    for value in (np.float32(1.5), np.int64(-7), np.bool_(True)):
        g.node("ConstantOfShape", shape, value=numpy_helper.from_array(np.array([value])))
    g.node("ConstantOfShape", g.exactly([2, 3]))


@case(".matmul(")
def matmul(g):
    for left, right in (
        ([2, 3], [3, 4]),
        ([2, 5, 2, 3], [3, 4]),
        ([2, 3], [3]),
        ([3], [2, 3, 4]),
        ([3], [3]),
        ([2, 1, 2, 3], [4, 3, 2]),
    ):
        g.node("MatMul", g.input(*left), g.input(*right))


@case(".argmax(", ".argmin(")
def arg_max(g):
    x = g.input("batch", 4, 5)
    g.node("ArgMax", x, axis=1)
    g.node("ArgMax", x, axis=-1, keepdims=0)
    g.node("ArgMin", x)
    g.node("ArgMax", g.node("Relu", x), axis=2, select_last_index=1)


@case(".clamp(", ".clamp_min(", ".clamp_max(")
def clip(g):
    x = g.input("batch", 4)
    g.node("Clip", x, -0.5, 0.25)
    g.node("Clip", x, 0.0)
    g.node("Clip", x, "", 1.0)
    g.node("Clip", x, 0.5, -0.5)
    g.node("Clip", x, g.input(), 2.0)
    g.node("Clip", g.input(5, dtype="int64"), -1, 2)


@case("Tensor::cat(")
def concat(g):
    x = g.input(2, 3)
    g.node("Concat", x, g.input(2, "tokens"), x, g.weight(2, 2), g.weight(2, 0), axis=-1)
    g.node("Concat", *[g.input(2, dtype="bool")] * 2, axis=0)


@case(".expand(")
def expand(g):
    g.node("Expand", g.input(3, 1), [2, 1, 4])
    g.node("Expand", g.input("batch", 1, dtype="int64"), [1, 5])
    g.node("Expand", g.weight(1, 4), g.node("Concat", g.axis_of(g.input("tokens", 2), 0), [1], axis=0))
    g.node("Expand", g.input(), [2, 2])


@case(".select(", "Embedding<B>")
def gather(g):
    x = g.input("batch", 5, 4)
    g.node("Gather", x, [4, 0, -2], axis=1)
    g.node("Gather", x, 2, axis=-1)
    g.node("Gather", x, -1)
    g.node("Gather", x, g.input(6, dtype="int64"), axis=1)
    g.node("Gather", x, g.input(2, "tokens", dtype="int64"), axis=1)
    g.node("Gather", x, g.given(np.int64(-3)), axis=1)
    g.node("Gather", g.input(4, dtype="bool"), [3, 1])
    g.node("Gather", g.weight(5, 3), g.node("Abs", g.input("batch", "tokens", dtype="int64")))


@case(".gather(")
def gather_elements(g):
    x = g.input(3, 5)
    g.node("GatherElements", x, g.input(3, 2, dtype="int64"), axis=1)
    g.node("GatherElements", x, [[0, 2], [-1, 1]])


@case(" + ")
def sum_(g):
    g.node("Sum", g.input(2, 3), g.input(3), g.input(4, 1, 1), g.weight(3), "a", 1.5)


@case("/ 3.0")
def mean(g):
    g.node("Mean", g.input("batch", 3), g.input(3), g.input("batch", 1))


@case(".pad(")
def pad(g):
    x = g.input("batch", 3, 4)
    g.node("Pad", x, [0, 1, 2, 0, 3, 0], -1.5)
    g.node("Pad", x, [1, 0, -1, 2, -1, 1])
    g.node("Pad", g.input(3, dtype="int64"), [1, 2], 7)
    for mode in ("reflect", "edge", "wrap"):
        g.node("Pad", x, [2, 1, 1, 3], "", [1, -1], mode=mode)


@case("::arange(", "::arange_step(")
def range_(g):
    g.node("Range", 2, 40, 3)
    g.node("Range", 0, g.node("Gather", g.node("Shape", g.input(2, "tokens")), 1), 1)
    start, end = g.exactly(-3), g.exactly(8)
    g.node("Range", start, end, g.exactly(4))
    g.node("Range", end, start, -2)
    g.node("Range", 0.5, 3.0, 0.25)


@case(".reshape(")
def reshape(g):
    x = g.input("batch", "tokens", 6)
    g.node("Reshape", x, [0, -1, 2])
    g.node("Reshape", x, g.node("Concat", g.node("Mul", g.axis_of(x, 0), g.axis_of(x, 1)), [2, 3], axis=0))
    g.node("Reshape", x, g.node("Concat", g.axis_of(x, 1), [-1], axis=0))
    g.node("Reshape", g.input(2, 6), g.exactly([4, -1]))
    g.node("Reshape", g.input(1, 1), g.fixed([], "int64"))


@case(".narrow(")
def slice_(g):
    for x in (g.input(7, 6), g.input("rows", "columns")):
        g.node("Slice", x, [1, -4], [-1, LAST])
        g.node("Slice", x, [1], [100], [1], [2])
        g.node("Slice", x, [-2], [-LAST], [0], [-2])
    g.node("Slice", g.weight(2, 9), [0], g.axis_of(x, 1), [1])
    g.node("Slice", x, g.node("Sub", g.axis_of(x, 0), [3]), [LAST])
    g.node("Slice", x, g.exactly([-3]), g.exactly([5]), [1])


@case(".squeeze_dims::<")
def squeeze(g):
    x = g.input(1, 3, 1, 2)
    g.node("Squeeze", x, [-2])
    g.node("Squeeze", x)
    g.node("Squeeze", g.input(1, 1))


@case(".unsqueeze_dim::<", ".unsqueeze::<")
def unsqueeze(g):
    x = g.input("batch", 2)
    g.node("Unsqueeze", x, [0, 2])
    g.node("Unsqueeze", x, [-1, 1])
    g.node("Unsqueeze", g.input(), [0, 1])


@case(".repeat(")
def tile(g):
    g.node("Tile", g.input("batch", 2, 3), [2, 1, 3])


@case({"0.21": ".mask_where(", "0.14": "replace_where("}, ".mask_fill(")
def where(g):
    mask, x = g.input("batch", 1, dtype="bool"), g.input(2, 1, 4)
    g.node("Where", mask, x, g.input(4))
    g.node("Where", mask, -np.inf, x)
    g.node("Where", mask, x, 2.0)
    g.node("Where", mask, 1, 5)


@case("Distribution::Uniform(-1.0, 3.0)")
def random_uniform(g):
    g.node("RandomUniform", shape=[100, 200], low=-1.0, high=3.0)


@case("Distribution::Normal(2.0, 0.5)")
def random_normal(g):
    g.node("RandomNormal", shape=[100, 200], mean=2.0, scale=0.5)
    g.node("RandomNormalLike", g.input("batch", 7000))


BINARY = ["Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"]


@case(
    ".powf(",
    {"0.21": ".min_pair(", "0.14": "smaller_of("},
    {"0.21": ".max_pair(", "0.14": "larger_of("},
    ".equal(",
    ".greater(",
    ".greater_equal(",
    ".lower(",
    ".lower_equal(",
)
def binary(g):
    """Operands of different ranks, each of which has to be broadcast. Some are equal."""
    g.needs_its_inputs = True
    left = g.given(np.array([[[0.5, 2, 3]], [[1.5, 2, 0.25]]], "float32"))
    right = g.given(np.array([[2], [-1], [0.5], [3]], "float32"))
    for op in BINARY:
        g.node(op, left, right)
    g.node("Min", left, right, g.weight(3))
    g.node("Max", right, 1.0, left)


@case(".powi_scalar(", ".powf_scalar(", ".equal_elem(", ".lower_elem(", ".recip()")
def binary_with_scalars(g):
    x = g.exactly([[0.5, 2, 3], [1.5, 2.5, 0.25]], "float32")
    for op in BINARY:
        g.node(op, x, 2.0)
        g.node(op, 2.5, x)
    g.node("Pow", x, -0.5)
    g.node("Mul", g.input(), g.input())


@case("Int>")
def binary_on_integers(g):
    left, right = g.exactly([[7, -7, 2], [3, 0, -5]]), g.exactly([2, 3, 2])
    for op in BINARY:
        g.node(op, left, right)
    g.node("Div", left, -2)
    g.node("Div", 7, right)
    g.node("Sub", 7, left)
    g.node("Pow", g.input(2, 3), right)
    g.node("Mod", left, 3)
    g.node("Mod", left, right, fmod=1)


@case(".cos()", ".sin()", ".erf()", ".exp()", ".log()", ".sqrt()", ".sign()", ".recip()", ".bool_not()", ".tanh()")
def unary(g):
    x = g.input("batch", 4)
    for op in ("Cos", "Sin", "Erf", "Exp", "Neg", "Reciprocal", "Tanh"):
        g.node(op, x)
    for op in ("Log", "Sqrt"):
        g.node(op, g.node("Abs", x))
    g.node("Sign", g.node("Min", x, g.node("Relu", g.node("Neg", x))))
    g.node("Sign", g.node("Relu", x))
    g.node("Neg", g.node("Sign", g.input(6, dtype="int64")))
    g.node("Not", g.input(5, dtype="bool"))


@case(
    " relu(",
    {"0.21": "leaky_relu(", "0.14": ".clamp_max("},
    " sigmoid(",
    "hard_sigmoid(",
    " softmax(",
    "log_softmax(",
    "gelu(",
)
def unary_activations(g):
    x = g.input("batch", 4, 2)
    for op in ("Relu", "LeakyRelu", "Sigmoid", "HardSigmoid", "Softmax", "LogSoftmax", "Gelu"):
        g.node(op, x)
    g.node("LeakyRelu", x, alpha=0.3)
    g.node("HardSigmoid", x, alpha=0.5, beta=0.25)
    g.node("Softmax", x, axis=1)


@case(
    ".max_dim(",
    ".min_dim(",
    ".mean_dim(",
    ".prod_dim(",
    ".sum_dim(",
    ".max()",
    ".min()",
    ".mean()",
    ".prod()",
    ".sum()",
)
def unary_reductions(g):
    x = g.input(2, 3, 2)
    for op in ("ReduceMax", "ReduceMin", "ReduceMean", "ReduceProd", "ReduceSum"):
        g.node(op, x, [1])
        g.node(op, x, [0, -1], keepdims=0)
        g.node(op, x, keepdims=0)
    g.node("ReduceSum", g.input("batch", 3, dtype="int64"))
    g.node("ReduceSum", x, noop_with_empty_axes=1)


@case(".int()", ".float()", ".bool()", ".flatten::<", ".permute(", ".dims()")
def unary_layout(g):
    x = g.input("batch", 3, "tokens")
    for source in (g.node("Mul", x, 3.0), g.input(5, dtype="int64"), g.input(5, dtype="bool")):
        for to in (TensorProto.FLOAT, TensorProto.INT64, TensorProto.BOOL):
            g.node("Cast", source, to=to)
    for axis in (0, 1, 2, 3, -1):
        g.node("Flatten", x, axis=axis)
    g.node("Transpose", x)
    g.node("Transpose", x, perm=[1, 2, 0])
    g.node("Shape", x)
    g.node("Shape", x, start=-2)
    g.node("Size", x)


@case(".clone()")
def outputs_that_are_read_again(g):
    x = g.input(2, 3)
    first = g.node("Relu", x)
    g.node("Identity", g.node("Mul", first, first))
    g.input(4)
    g.also_outputs += [first]


@case("softmax(", opset=11)
def opset_11(g):
    x = g.input("batch", 3, 2)
    g.node("Softmax", x)
    g.node("LogSoftmax", x, axis=0)
    g.node("Squeeze", g.node("ReduceSum", x, axes=[1]), axes=[1])
    g.node("Split", x, outputs=2, axis=1, split=[1, 2])


@case(".clamp(", opset=9)
def opset_9(g):
    x = g.input(1, 2, 3, 4)
    g.node("Clip", x, min=-0.5, max=0.5)
    g.node("Slice", x, starts=[1], ends=[3], axes=[3])
    g.node("Pad", x, pads=[0, 0, 1, 0, 0, 0, 0, 2], value=2.0)
    for mode in ("nearest", "linear"):
        g.node("Upsample", x, [1.0, 1, 2, 2], mode=mode)


@case("LayerNorm<B>", "gelu(", "silu(", opset=14)
def spelled_out_layers(g):
    x = g.input("batch", 3, 4)
    centred = g.node("Sub", x, g.node("ReduceMean", x, axes=[-1]))
    variance = g.node("ReduceMean", g.node("Pow", centred, 2.0), axes=[-1])
    normed = g.node("Div", centred, g.node("Sqrt", g.node("Add", variance, 1e-3)))
    x = g.node("Add", g.node("Mul", normed, g.weight(4)), g.weight(4))
    x = g.node("Mul", g.node("Mul", x, g.node("Add", g.node("Erf", g.node("Div", x, 2**0.5)), 1.0)), 0.5)
    g.node("Mul", x, g.node("Sigmoid", x))


@case("RmsNorm<B>", opset=23)
def other_norms(g):
    x = g.input("batch", 4, 3, 2)
    g.node("GroupNormalization", x, g.weight(4), g.weight(4), num_groups=2)
    g.node("InstanceNormalization", x, g.weight(4), g.weight(4), epsilon=0.1)
    g.node("RMSNormalization", x, g.weight(2))


@case()
def other_operators(g):
    x = g.input("batch", 4, 2, 6)
    for op in ("Elu", "Selu", "Softplus", "Softsign", "Mish", "HardSwish"):
        g.node(op, x)
    g.node("Gelu", x, approximate="tanh")
    for op in ("ReduceL1", "ReduceL2", "ReduceSumSquare", "ReduceLogSumExp"):
        g.node(op, x, [1], keepdims=0)
    g.node("ReduceLogSum", g.node("Abs", x), [3])
    for op in ("And", "Or", "Xor"):
        g.node(op, g.node("Greater", x, 0.0), g.node("Less", g.node("Slice", x, [0], [1], [1]), 0.5))
    g.node("IsNaN", g.node("Sqrt", x))
    g.node("IsInf", g.node("Reciprocal", g.node("Relu", x)))
    g.node("Split", g.input(2, "rows"), axis=1, outputs=3, num_outputs=3)
    for largest in (0, 1):
        g.node("TopK", x, [2], outputs=2, largest=largest)
        g.node("Trilu", x, 1, upper=largest)
    for mode in ("DCR", "CRD"):
        g.node("DepthToSpace", g.node("SpaceToDepth", x, blocksize=2), blocksize=2, mode=mode)


@case(releases=MODERN)
def operators_of_newer_burn(g):
    x = g.input("batch", 4)
    for op in ("Acos", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Sinh", "Tan"):
        g.node(op, g.node("Tanh", x))
    g.node("Acosh", g.node("Add", g.node("Abs", x), 1.0))
    for op in ("Ceil", "Floor", "Round", "Celu", "ThresholdedRelu"):
        g.node(op, x)
    g.node("CumSum", x, 1, reverse=1)
    g.node("Mod", x, g.positive(4), fmod=1)
    whole = g.input(2, 2, dtype="int64")
    g.node("Mod", whole, [3, -3])
    g.node("MatMul", whole, whole)


def recurrent(g, op, gates, states, **attributes):
    x = g.input("tokens", "batch", 3)
    for direction, count in (("forward", 1), ("bidirectional", 2)):
        inputs = [g.weight(count, gates * 4, 3), g.weight(count, gates * 4, 4)]
        if count == 2:
            inputs += [g.weight(count, gates * 8), "", *(g.input(count, "batch", 4) for _ in range(states))]
        g.node(op, x, *inputs, outputs=1 + states, hidden_size=4, direction=direction, **attributes)


@case("Lstm<B>")
def lstm(g):
    recurrent(g, "LSTM", 4, 2)


@case("self.lstm1.forward(a, None)", "self.lstm2.forward(outputs, None)")
def lstm_batch_first(g):
    """As PyTorch exports two layers. The swaps around them cancel, except where another node reads one."""
    x = g.node("Transpose", g.input("batch", "tokens", 4), perm=[1, 0, 2])
    for _ in range(2):
        x = g.node("Squeeze", g.node("LSTM", x, g.weight(1, 16, 4), g.weight(1, 16, 4), hidden_size=4), [1])
    g.node("Transpose", x, perm=[1, 0, 2])
    y = g.node("Transpose", g.input(2, 3), perm=[1, 0])
    g.node("MatMul", y, g.node("Transpose", y, perm=[1, 0]))
    g.node("Transpose", g.node("Transpose", g.input(2, 3), perm=[1, 0]), perm=[1, 0])


@case("Gru<B>", releases=MODERN)
def gru(g):
    for before in (0, 1):
        recurrent(g, "GRU", 3, 1, linear_before_reset=before)


@case("Vec<Layer<B>>", "for layer in &self.layers", "pub fn new(d_")
def scopes(g):
    """Equal blocks in a row, and blocks that differ only in their sizes."""

    def block(scope, x, sizes, mask=None):
        y = g.node("Gemm", x, g.weight(*sizes), g.weight(sizes[1]), name=f"{scope}/up/Gemm")
        y = g.node("Gemm", g.node("Tanh", y, name=f"{scope}/Tanh"), g.weight(*sizes[::-1]), name=f"{scope}/down/Gemm")
        return g.node("Add", g.node("Mul", y, mask, name=f"{scope}/Mul") if mask else y, x, name=f"{scope}/Add")

    start, mask = g.input("batch", 4), g.input("batch", 1, name="mask")
    x = start
    for index in range(3):
        x = block(f"/layers.{index}", x, (4, 5), mask)
    x = block("/heads.1", block("/heads.0", x, (4, 2)), (4, 6))
    g.node("Add", x, start)


HOSTILE = [
    'a"; panic!("',
    "line\nbreak",
    "fn",
    "self",
    "Self",
    "größe",
    "名前",
    "a.b",
    "a_b",
    "A-B",
    "9",
    "*/",
    "\u202e",
    "relu",
    "device",
    "mapper",
    "model",
    "x" * 300,
    "Tensor",
    "data",
]


@case()
def hostile_names(g):
    """Each name is given to an input, an axis, a module, a layer, a weight and an output."""
    for index, name in enumerate(HOSTILE):
        x = g.given(g.values([2, 2]), [name, 2], name)
        for layer in (name, HOSTILE[index - 1]):
            x = g.node("MatMul", x, g.weight(2, 2), name=f"/{name}/{layer}/MatMul")
        x = g.node("Relu", g.node("Add", x, g.weight(1, 1, 2, name=f"{name} ")))
        g.node("Reshape", x, g.node("Concat", g.axis_of(x, 1), [2], axis=0))
        g.nodes[-1].output[0] = f" {name}"
