"""Small graphs for the code generator: one for each node kind of Burn 0.14's importer, and some beyond them."""

import functools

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
        self.functions, self.read, self.count = [], set(), 0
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
        names = [f"{op}_{self.count}_{index}" for index in range(outputs)]
        self.count += 1
        self.read.update(inputs)
        self.nodes.append(helper.make_node(op, inputs, names, name, **attributes))
        return names[0] if outputs == 1 else names

    def axis_of(self, value, axis):
        """As PyTorch's exporter reads a size, into a list of one."""
        return self.node("Unsqueeze", self.node("Gather", self.node("Shape", value), axis), [0])

    def nested(self, write, inputs):
        """The nodes that `write` adds, which get out of the main graph, and the names of what it returns."""
        outer, self.nodes = self.nodes, []
        results = [self.node("Identity", each) for each in write(*inputs)]
        inner, self.nodes = self.nodes, outer
        return inner, results

    def body(self, write, **inputs):
        """A subgraph. Each input has its dtype and its rank."""
        nodes, results = self.nested(write, inputs)
        declared = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), [None] * rank)
            for name, (dtype, rank) in inputs.items()
        ]
        return helper.make_graph(
            nodes, "body", declared, [helper.make_empty_tensor_value_info(name) for name in results]
        )

    def branch(self, condition, yes, no, outputs=1, name=""):
        return self.node(
            "If", condition, then_branch=self.body(yes), else_branch=self.body(no), outputs=outputs, name=name
        )

    def function(self, name, write, *inputs, **defaults):
        """Defines a function, which cannot read the graph's constants, and returns a way to call it."""
        nodes, results = self.nested(write, inputs)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid("own", 1)]
        attributes = [helper.make_attribute(*each) for each in defaults.items()]
        self.functions.append(helper.make_function("own", name, inputs, results, nodes, opsets, None, attributes))
        return functools.partial(self.node, name, domain="own", outputs=len(results))

    def model(self):
        names = [name for node in self.nodes for name in node.output if name not in self.read] + self.also_outputs
        outputs = [helper.make_empty_tensor_value_info(name) for name in names]
        graph = helper.make_graph(self.nodes, "case", self.declared, outputs, self.weights)
        domains = {"": self.opset} | {node.domain: 1 for node in self.nodes if node.domain}
        opsets = [helper.make_opsetid(*each) for each in domains.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10, functions=self.functions)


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


FLOAT, COUNT, FLAG = "float32", ("int64", 0), ("bool", 0)


@case("let x = if ", "} else {", "tokens > 4", "Conv1d<B>")
def if_(g):
    x = g.input("batch", 2, "tokens")
    for truth in True, False:
        g.branch(
            g.exactly(truth, "bool"),
            lambda: [g.node("Conv", x, g.weight(3, 2, 2)), g.node("Shape", x), x],
            lambda: [g.node("Relu", x), g.fixed([1, 2]), g.weight(1, 1, 2)],
            outputs=3,
        )
    # The size of the result depends on the branch, and one branch reads a size that is needed again after it.
    is_long = g.node("Greater", g.node("Gather", g.node("Shape", x), 2), 4)
    is_positive = g.node("Greater", g.node("ReduceSum", x, keepdims=0), 0.0)
    y = g.input("rows", 3)
    chosen = g.branch(
        g.node("Not", is_long),
        lambda: [y],
        lambda: [
            g.branch(
                is_positive, lambda: [g.node("Tile", y, g.node("Shape", y))], lambda: [g.node("Concat", y, y, axis=0)]
            )
        ],
    )
    g.node("Concat", g.node("Shape", chosen), g.node("Shape", y), axis=0)
    g.node("Abs", g.branch(is_long, lambda: [chosen], lambda: [g.node("Neg", chosen)]))


@case(".squeeze_dims::<1>(")
def if_on_a_fixed_size(g):
    """As PyTorch exports `squeeze`. The branches differ in rank, and only one can be taken."""
    x = g.input("batch", 1)
    is_one = g.node("Equal", g.node("Gather", g.node("Shape", x), [1]), [1])
    g.branch(is_one, lambda: [g.node("Squeeze", x, [1])], lambda: [x])


@case("for turn in 0..", "for _ in 0..", "while goes_on {", "break;", "Linear<B>", ".push(")
def loop(g):
    x, start = g.input("tokens", "batch", 3), g.input("batch", 3)

    def recur(turn, going, hidden):
        summed = g.node("Add", g.node("MatMul", hidden, g.weight(3, 3)), g.weight(3))
        hidden = g.node("Tanh", g.node("Add", summed, g.node("Gather", x, turn)))
        return going, hidden, hidden, g.node("ReduceSum", hidden, keepdims=0), turn

    body = g.body(recur, turn=COUNT, going=FLAG, hidden=(FLOAT, 2))
    g.node("Loop", g.node("Gather", g.node("Shape", x), 0), True, start, body=body, outputs=4)

    def double(_, __, value):
        value = g.node("Add", value, value)
        return g.node("Less", g.node("ReduceSum", g.node("Abs", value), keepdims=0), 100.0), value, value

    for most, first in ("", True), (LAST, True), (2, ""), (g.exactly(50), g.exactly(True, "bool")):
        g.node("Loop", most, first, start, body=g.body(double, i=COUNT, c=FLAG, value=(FLOAT, 2)), outputs=2)
    # These make no turn.
    for most, first in (g.exactly(-2), True), (5, g.exactly(False, "bool")):
        body = g.body(lambda _, c, v: [c, g.node("Neg", v)], i=COUNT, c=FLAG, v=(FLOAT, 2))
        g.node("Loop", most, first, start, body=body)


@case("_unread) =", "Tensor::cat(")
def loop_with_changing_values(g):
    """Carried values that grow, change places, stay as they are, or are never read, and loops in loops."""
    x, y = g.input(2, 3), g.input(2, 3)

    def grow(turn, going, rows):
        count = g.node("Cast", g.node("Gather", g.node("Shape", rows), 0), to=TensorProto.FLOAT)
        return g.node("Less", turn, 2), g.node("Concat", rows, g.node("Mul", x, count), axis=0)

    g.node("Shape", g.node("Loop", "", True, x, body=g.body(grow, turn=COUNT, going=FLAG, rows=(FLOAT, 2))))
    g.also_outputs.append(g.nodes[-2].output[0])

    def swap(_, going, left, right, kept, __):
        return going, g.node("Add", right, kept), left, kept, g.node("Abs", x)

    matrices = dict.fromkeys(("left", "right", "kept", "unread"), (FLOAT, 2))
    g.read.add(g.node("Loop", 3, "", x, y, y, x, body=g.body(swap, i=COUNT, c=FLAG, **matrices), outputs=4)[3])

    def outer(turn, going, total):
        def inner(step, again, part):
            is_even = g.node("Equal", g.node("Mod", g.node("Add", step, turn), 2), 0)
            return again, g.branch(is_even, lambda: [g.node("Add", part, total)], lambda: [g.node("Mul", part, y)])

        return going, g.node("Loop", turn, "", x, body=g.body(inner, step=COUNT, again=FLAG, part=(FLOAT, 2)))

    g.node("Loop", 4, "", y, body=g.body(outer, turn=COUNT, going=FLAG, total=(FLOAT, 2)))


@case("for turn in 0..tokens {", "Tensor::stack::<3>(")
def scan(g):
    def step(total, row, weight):
        total = g.node("Add", g.node("Mul", total, weight), row)
        return total, g.node("Relu", total), g.node("ReduceMax", total, keepdims=0)

    inputs = g.input("batch", 3), g.input("batch", "tokens", 3), g.input("tokens")
    for backwards in 0, 1:
        g.node(
            "Scan",
            *inputs,
            outputs=3,
            body=g.body(step, total=(FLOAT, 2), row=(FLOAT, 2), weight=(FLOAT, 0)),
            num_scan_inputs=2,
            scan_input_axes=[1, 0],
            scan_input_directions=[backwards, 0],
            scan_output_axes=[-backwards, 0],
            scan_output_directions=[0, backwards],
        )


@case("layers: Vec<Layer<B>>", "up: Linear<B>", "0.125", "0.75")
def functions(g):
    def leaky(x):
        result = g.node("Elu", x)
        g.nodes[-1].attribute.append(helper.make_attribute_ref("alpha", onnx.AttributeProto.FLOAT))
        return [result]

    activate = g.function("Activate", leaky, "x", alpha=0.125)
    block = g.function(
        "Block",
        lambda x, up, bias, down: [g.node("Add", x, g.node("MatMul", activate(g.node("Gemm", x, up, bias)), down))],
        *("x", "up", "bias", "down"),
    )
    x = g.input("batch", 4)
    for index in range(3):
        shapes = {"up.weight": (4, 5), "up.bias": (5,), "down.weight": (5, 4)}
        x = block(x, *(g.weight(*shape, name=f"layers.{index}.{name}") for name, shape in shapes.items()))
    activate(x, alpha=0.75)
    # An input that is left out, a result that is an argument, and a subgraph that reads the function's values.
    clip = g.function("Limit", lambda x, low, high: [g.node("Clip", x, low, high), x], "x", "low", "high")
    clip(x, "", 0.5)
    either = g.function(
        "Either", lambda x, c: [g.branch(c, lambda: [activate(x)], lambda: [g.node("Neg", x)])], "x", "c"
    )
    either(either(x, g.exactly(True, "bool")), g.exactly(False, "bool"))


@case("layers: Vec<Layer<B>>", "for layer in &self.layers")
def modules_inside_control_flow(g):
    def layers(_, going, x):
        for index in range(2):
            for part in "up", "down":
                x = g.node(
                    "Tanh",
                    g.node("MatMul", x, g.weight(3, 3), name=f"/layers.{index}/{part}/MatMul"),
                    name=f"/layers.{index}/{part}Tanh",
                )
        return going, x

    g.node("Loop", 3, "", g.input("batch", 3), body=g.body(layers, turn=COUNT, going=FLAG, x=(FLOAT, 2)))


@case("conv1: Conv2d<B>", "downsample_0: Conv2d<B>", "conv: Conv2d<B>", "lm_head: Linear<B>")
def folded_batch_norms(g):
    """PyTorch's exporter leaves such a convolution in the BatchNorm's scope. A tied weight is no sign of that."""
    x = g.node("Conv", g.input(1, 2, 3, 3), g.weight(2, 2, 1, 1, name="conv1.weight"), name="/bn1/Conv")
    x = g.node("Relu", x, name="/downsample/Relu")
    x = g.node("Conv", x, g.weight(2, 2, 1, 1, name="downsample.0.weight"), name="/downsample/downsample.1/Conv")
    g.node("Conv", x, g.weight(2, 2, 1, 1, name="val_7"), name="/bn2/Conv")
    table = g.weight(5, 3, name="embed.weight")
    rows = g.node("Gather", table, g.input(2, 2, dtype="int64"), name="/embed/Gather")
    g.node("MatMul", rows, g.node("Transpose", table), name="/lm_head/MatMul")


@case(".dims()")
def sizes_of_slices(g):
    """The axis is shorter than most of these slices would have it."""
    x = g.given(g.values([2]), ["open"])
    g.needs_its_inputs = True
    whole = g.node("Shape", x)
    for start, end in (-3, LAST), (-4, -1), (-5, 1), (0, 5), (1, LAST):
        g.node("Sub", g.node("Shape", g.node("Slice", x, [start], [end])), whole)
    g.node("Shape", g.node("Slice", x, g.node("Sub", whole, [3]), whole))
    g.node("Mul", g.node("Slice", x, [-3], [LAST]), 2.0)


@case(".select(")
def gather_nd(g):
    x = g.input("batch", 5, 6)
    g.node("GatherND", x, [[0, -1], [-1, 2], [1, 0]])
    g.node("GatherND", x, [1, 2, -3])
    g.node("GatherND", x, g.input("batch", "tokens", 2, dtype="int64"), batch_dims=1)
    g.node("GatherND", g.input(2, 3, 4, dtype="bool"), [[[0], [3], [-1]]] * 2, batch_dims=2)


@case("IndexingUpdateOp::Assign", "IndexingUpdateOp::Max", releases=MODERN)
def scatter(g):
    x = g.input("batch", 5, 4)
    for reduction in "none", "add", "mul", "max", "min":
        last = [0, 2] if reduction == "none" else [0, -4]
        g.node("ScatterND", x, [[0, 1], [-1, -2], last], g.weight(3, 4), reduction=reduction)
        g.node("ScatterElements", x, [[[1, 4]], [last[::-1]]], g.weight(2, 1, 2), axis=1, reduction=reduction)
    y = g.input(2, 4)
    g.node("ScatterElements", y, g.exactly([[3, 0], [-2, 1]]), g.input(2, 2), axis=1)
    g.node("ScatterElements", y, g.exactly([[3, 3], [1, -3]]), g.input(2, 2), axis=-1, reduction="add")
    g.node("ScatterND", g.input(2, 3, dtype="int64"), [[[1, 2]], [[0, 0]]], [[7], [8]])
    g.node("ScatterND", g.input(3, 2, dtype="bool"), [1], [True, False])


@case(".scatter", ".argmax(", opset=10, releases=MODERN)
def opset_10(g):
    g.node("Scatter", g.input(3, 2), [[2, 0]], g.input(1, 2))
    g.node("Hardmax", g.input("batch", 3, 2))


@case(".argwhere()", "shrink(", ".argmax(", ".triu(", releases=MODERN)
def marks_and_places(g):
    x = g.input("batch", 4, 2)
    g.node("NonZero", g.node("Relu", x))
    g.node("NonZero", g.exactly([False, True, True], "bool"))
    g.node("NonZero", g.exactly([[0, 0]]))
    for axis in 1, -1:
        g.node("Hardmax", g.node("Relu", x), axis=axis)
    g.node("Shrink", x)
    g.node("Shrink", x, lambd=1.0, bias=0.25)
    indices = g.input("batch", 2, dtype="int64")
    g.node("OneHot", indices, 3, [0.0, 1.0])
    g.node("OneHot", indices, g.exactly(5), [-1.5, 2.0], axis=0)
    g.node("OneHot", g.exactly([2.0, 0], FLOAT), [4.0], g.input(2), axis=1)
    g.node("EyeLike", g.input("rows", "columns"), k=-2)
    g.node("EyeLike", g.input(2, 3), dtype=TensorProto.INT64)


@case(".bitwise_and(", ".bitwise_not()", ".bitwise_left_shift(", releases=MODERN)
def bitwise(g):
    left, right = g.input("batch", 1, dtype="int64"), g.input(4, dtype="int64")
    for op in "BitwiseAnd", "BitwiseOr", "BitwiseXor":
        g.node(op, left, right)
    g.node("BitwiseAnd", left, 6)
    g.node("BitwiseNot", left)
    byte = g.node("Cast", g.exactly([1, 129, 255, 64]), to=TensorProto.UINT8)
    g.node("Cast", g.node("BitwiseNot", byte), to=TensorProto.INT64)
    for direction in "LEFT", "RIGHT":
        shifted = g.node("BitShift", byte, g.fixed([[1], [7]], "uint8"), direction=direction)
        g.node("Cast", shifted, to=TensorProto.INT64)


@case(".round()", ".clamp(-128.0, 127.0)", ".matmul(", releases=MODERN)
def quantised(g):
    def widened(codes):
        g.node("Cast", codes, to=TensorProto.INT64)
        return codes

    x = g.input("batch", 4)
    ties = g.exactly([0.25, 0.75, 1.25, -0.25, -0.75, 1000, -1000], FLOAT)
    widened(g.node("QuantizeLinear", ties, 0.5, g.fixed(1, "int8")))
    codes = widened(g.node("QuantizeLinear", x, 0.02, g.fixed(120, "uint8")))
    g.node("DequantizeLinear", codes, 0.02, g.fixed(120, "uint8"))
    for shape, settings in ([4], {}), ([2, 2], {"block_size": 2}):
        scale, zero = g.fixed(np.abs(g.values(shape)) / 50 + 0.01), g.fixed(g.values(shape, "int8"))
        signed = widened(g.node("QuantizeLinear", g.input(2, 4), scale, zero, **settings))
        g.node("DequantizeLinear", signed, scale, zero, **settings)
    weight = g.fixed(g.random.integers(0, 256, (4, 3)), "uint8")
    g.node("MatMul", x, g.node("DequantizeLinear", weight, [0.1, 0.2, 0.3], g.fixed([100, 128, 3], "uint8")))
    dynamic, scale, zero = g.node("DynamicQuantizeLinear", x, outputs=3)
    product = g.node("MatMulInteger", widened(dynamic), weight, zero, g.fixed([100, 128, 3], "uint8"))
    g.node("Mul", g.node("Cast", product, to=TensorProto.FLOAT), scale)
    left, right = (codes, 0.02, g.fixed(120, "uint8")), (weight, 0.01, g.fixed(130, "uint8"))
    widened(g.node("QLinearMatMul", *left, *right, 0.03, g.fixed(100, "uint8")))


@case(".matmul(", ".sum_dim(", releases=MODERN)
def einsum(g):
    sizes = {"b": "batch", "t": "tokens", "i": 2, "j": 3, "k": 4}
    made = functools.cache(lambda term, _: g.input(*(sizes[letter] for letter in term.replace("...", "bi"))))
    for equation in (
        "bij,bjk->bik", "btij,jk->kbti", "bt,k->tkb", "bij->j", "jij->ij", "k,k->", "bt,bt->b", "...j,...j->...",
        "bij,jk,k->ib", "bij,bij->ji", ",k->k", "jk",
    ):  # fmt: skip
        terms = equation.split("->")[0].split(",")
        g.node("Einsum", *(made(term, place) for place, term in enumerate(terms)), equation=equation)


@case("softmax(", ".repeat_dim(", ".tanh()", opset=24, releases=MODERN)
def attention(g):
    query, key, value = g.input("batch", 4, 3, 2), g.input("batch", 2, "tokens", 2), g.input("batch", 2, "tokens", 3)
    g.node("Attention", query, key, value)
    g.node("Attention", query, key, value, is_causal=1, scale=0.3)
    g.node("Attention", query, key, value, g.input(3, "tokens"), softcap=1.5)
    joined = [g.input(2, 3, 8), g.input(2, 2, 4), g.input(2, 2, 4)]
    heads = {"q_num_heads": 4, "kv_num_heads": 2}
    g.node("Attention", *joined, [[True, False], [False, False], [True, True]], **heads)
    past = g.input(2, 2, 3, 2), g.input(2, 2, 3, 2)
    g.node("Attention", *joined, "", *past, is_causal=1, outputs=3, **heads)
    for mode in range(4):
        g.node("Attention", *joined, g.weight(3, 5), *past, outputs=4, softcap=2.0, qk_matmul_output_mode=mode, **heads)
    g.node("Attention", *joined, "", "", "", g.exactly([1, 2]), **heads)


@case(".narrow(", "Tensor::stack", opset=23, releases=MODERN)
def rotary(g):
    angles = g.input("batch", "tokens", 2), g.input("batch", "tokens", 2)
    g.node("RotaryEmbedding", g.input("batch", "tokens", 8), *angles, num_heads=2)
    g.node("RotaryEmbedding", g.input("batch", 3, "tokens", 6), *angles, rotary_embedding_dim=4, interleaved=1)
    tables = g.weight(5, 2), g.weight(5, 2), g.exactly([[4, 0, 2]])
    g.node("RotaryEmbedding", g.input(1, 2, 3, 4), *tables, interleaved=1)
    g.node("RotaryEmbedding", g.input(1, 3, 12), *tables, num_heads=2, rotary_embedding_dim=4)


@case("MaxPool2d", "AvgPool2d", ".sum_dim(")
def other_pools(g):
    x = g.input("batch", 2, 5, 6, 4)
    window = {"kernel_shape": [2, 3, 2], "strides": [2, 2, 1]}
    for settings in {}, {"pads": [1, 0, 1, 0, 2, 1]}, {"pads": [0, 1, 0] * 2, "ceil_mode": 1}:
        g.node("MaxPool", x, **window, **settings)
        for counts in 0, 1:
            g.node("AveragePool", x, **window, **settings, count_include_pad=counts)
    g.node("LpPool", x, **window, p=1)
    g.node("LpPool", g.input(1, 2, "tokens"), kernel_shape=[2], pads=[1, 0])
    g.node("LpPool", g.input(1, 2, 5, 6), kernel_shape=[2, 3], strides=[2, 2], p=3, ceil_mode=1)
    g.node("GlobalLpPool", x)
    g.node("MeanVarianceNormalization", g.input("batch", 2, 3, 4))


@case("LocalResponseNorm", "determinants(", ".cumsum(", releases=MODERN)
def more_reductions(g):
    x = g.input("batch", 5, 3, 3)
    g.node("LRN", x, size=3)
    g.node("LRN", x, size=5, alpha=0.5, beta=0.6, bias=2.0)
    for power in 1, 2:
        g.node("LpNormalization", g.node("Relu", x), p=power, axis=2)
    g.node("Det", x)
    g.node("Det", g.exactly([[0, 1, 2, 1], [0, 0, 3, 2], [4, 5, 6, 0], [0, 2, 0, 1]], FLOAT))
    g.node("Det", g.exactly([[[0, 1], [0, 2]], [[0, 1], [1, 0]]], FLOAT))
    for backwards in 0, 1:
        g.node("CumSum", x, 1, exclusive=1, reverse=backwards)


@case("module::conv2d(", "module::conv_transpose1d(", "var_mean_bias(", releases=MODERN)
def computed_weights(g):
    x, scale, bias = g.input("batch", 4, 5, 4), g.input(4), g.input(4)
    g.node("Conv", x, g.input(4, 2, 3, 2), bias, group=2, pads=[1, 0, 2, 1], strides=[2, 1])
    g.node("Conv", g.input(1, 2, 5), g.input(3, 2, 2), dilations=[2], pads=[1, 1])
    g.node("Conv", g.input(1, 1, 2, 3, 2), g.weight(4, 1, 1, 2, 2), bias)
    g.node("ConvTranspose", g.input(1, 2, 5), g.input(2, 4, 3), bias, strides=[2], pads=[1, 1], output_padding=[1])
    g.node("ConvTranspose", x, g.input(4, 1, 2, 3), pads=[0, 2, 1, 0])
    g.node("BatchNormalization", x, scale, bias, g.weight(4), g.node("Abs", scale))
    g.node("LayerNormalization", x, scale, bias)
    g.node("LayerNormalization", x, g.weight(5, 4), axis=2, outputs=3)
    g.node("InstanceNormalization", x, scale, bias)
    g.node("GroupNormalization", x, scale, bias, num_groups=2)


@case("usize::saturating_sub(", ".pad(", releases=MODERN)
def computed_settings(g):
    x = g.input(1, 2, "rows", "columns")
    for mode in "SAME_UPPER", "SAME_LOWER":
        g.node("Conv", x, g.weight(2, 2, 3, 4), auto_pad=mode, strides=[2, 3])
        g.node("Conv", x, g.weight(2, 2, 1, 2), auto_pad=mode, strides=[4, 1])
        g.node("MaxPool", x, kernel_shape=[2, 3], auto_pad=mode, strides=[2, 2])
    pads = g.exactly([0, 1, 2, -1, 0, 0, -2, 3])
    g.node("Pad", x, pads, g.input())
    g.node("Pad", x, g.exactly([2, 1]), "", [2], mode="reflect")
    g.node("Pad", x, g.node("Concat", [0], g.node("Mod", g.axis_of(x, 2), [4]), axis=0), "", [3], mode="edge")
    g.node("Range", g.exactly(0.5, FLOAT), g.exactly(-2, FLOAT), -0.75)
    g.node("Dropout", x, outputs=2)


@case(".grid_sample_2d(", "module::deform_conv2d(", ".select_assign(", opset=22, releases=MODERN)
def sampling(g):
    x, grid = g.input("batch", 4, 5, 4), g.input("batch", 3, 2, 2)
    for padding in "zeros", "border", "reflection":
        for corners in 0, 1:
            g.node("GridSample", x, grid, padding_mode=padding, align_corners=corners)
    g.node("DeformConv", x, g.weight(2, 4, 2, 2), g.input("batch", 8, 4, 3))
    offsets, mask = g.input("batch", 16, 3, 3), g.input("batch", 8, 3, 3)
    settings = {"group": 2, "offset_group": 2, "pads": [1, 0, 1, 0], "strides": [2, 1]}
    g.node("DeformConv", x, g.weight(2, 2, 2, 2), offsets, g.weight(2), mask, **settings)
    g.node("Col2Im", g.input("batch", 12, 9), [5, 4], [2, 3], pads=[1, 0, 0, 1], strides=[2, 1])
    g.node("Col2Im", g.input(1, 4, 6), [4, 4], [2, 2], dilations=[2, 1])
    g.node("Col2Im", g.input(1, 4, 5), [6], [2])


@case("InterpolateMode::Nearest", releases=("0.22",))
def nearest_sampling(g):
    on_ties = g.exactly([[[[-0.5, 0], [0, 0.5]], [[0.5, -0.5], [0.3, 2]]]], FLOAT)
    g.node("GridSample", g.input(1, 2, 4, 4), on_ties, mode="nearest")


@case("fourier_matrix", ".cos()", releases=MODERN)
def signals(g):
    real, complex_ = g.input("batch", 6, 1), g.input(2, 5, 4, 2)
    g.node("DFT", real)
    g.node("DFT", real, 8, onesided=1)
    g.node("DFT", complex_, "", 1, inverse=1)
    signal = g.input("batch", 40, 1)
    spectrum = g.node("STFT", signal, 4, g.node("HannWindow", 16))
    g.node(
        "MatMul", g.node("ReduceL2", spectrum, [-1], keepdims=0), g.node("MelWeightMatrix", 40, 16, 8000, 0.0, 4000.0)
    )
    g.node("STFT", signal, g.exactly(5), "", 8, onesided=0)
    for op in "BlackmanWindow", "HammingWindow", "HannWindow":
        g.node(op, g.exactly(9), periodic=int(op == "HannWindow"))


@case("suppress_boxes(", releases=MODERN)
def non_max_suppression(g):
    boxes, scores = g.input(2, 30, 4), g.input(2, 3, 30)
    g.node("NonMaxSuppression", boxes, scores, [20], [0.1])
    g.node("NonMaxSuppression", boxes, scores, g.exactly([3]), g.exactly([0.3], FLOAT), g.exactly([0.5], FLOAT))
    g.node("NonMaxSuppression", g.node("Abs", boxes), scores, [LAST], [0.2], center_point_box=1)
    g.node("NonMaxSuppression", boxes, scores, [5], [0.5], [100.0])


@case("Rnn<B>", "ActivationConfig::Relu", "with_input_forget(true)", releases=MODERN)
def rnn(g):
    recurrent(g, "RNN", 1, 1)
    x = g.input("tokens", "batch", 3)
    for op, gates, settings in (
        ("RNN", 1, {"activations": ["Relu"], "direction": "reverse"}),
        ("GRU", 3, {"activations": ["Sigmoid", "Softsign"]}),
        ("LSTM", 4, {"activations": ["Sigmoid", "Relu", "Softsign"]}),
        ("LSTM", 4, {"input_forget": 1}),
    ):
        g.node(op, x, g.weight(1, gates * 2, 3), g.weight(1, gates * 2, 2), hidden_size=2, **settings)


@case("for turn in 0..tokens {", "is_over", "peepholes", ".clamp(-0.5, 0.5)", releases=MODERN)
def recurrent_loops(g):
    """What Burn's modules lack."""
    x, lengths = g.input("tokens", 3, 2), g.exactly([5, 2, 0], "int32")
    for op, gates, states, extra, settings in (
        ("RNN", 1, 1, [], {}),
        ("GRU", 3, 1, [], {"linear_before_reset": 1}),
        ("GRU", 3, 1, [], {"clip": 0.5}),
        ("LSTM", 4, 2, [g.weight(2, 6)], {"clip": 0.5}),
    ):
        weights = g.weight(2, gates * 2, 2), g.weight(2, gates * 2, 2), g.weight(2, gates * 4)
        first = [g.input(2, 3, 2) for _ in range(states)]
        settings |= {"direction": "bidirectional", "hidden_size": 2, "outputs": 1 + states}
        g.node(op, x, *weights, lengths, *first, *extra, **settings)
    g.node("LSTM", x, g.input(1, 8, 2), g.input(1, 8, 2), hidden_size=2, input_forget=1)


@case(".ceil()", "let scale", releases=MODERN)
def resize_at_run_time(g):
    x, scales = g.input(1, 2, "rows", "columns"), g.exactly([1, 1, 1.5, 0.6], FLOAT)
    for coordinates in "half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric":
        g.node("Resize", x, "", scales, mode="linear", coordinate_transformation_mode=coordinates)
        g.node("Resize", x, "", "", [10, 1], axes=[2, 3], coordinate_transformation_mode=coordinates)
    for rounding in "floor", "ceil", "round_prefer_ceil":
        g.node("Resize", x, "", [1.0, 1, 0.5, 2.5], nearest_mode=rounding)
    g.node("Resize", g.input(1, 1, 4, 5), "", scales)


@case(".argmax(", "ones_like()", releases=MODERN)
def pools_with_places_and_open_pads(g):
    x = g.input("batch", 2, "rows", "columns")
    g.node("MaxPool", x, kernel_shape=[2, 3], strides=[2, 2], pads=[1, 1, 1, 1], ceil_mode=1, outputs=2)
    g.node("MaxPool", g.node("Relu", x), kernel_shape=[2, 2], dilations=[2, 1], storage_order=1, outputs=2)
    g.node("MaxPool", g.input(1, 2, 5), kernel_shape=[2], pads=[1, 0], outputs=2)
    g.node("MaxPool", g.input(2, 1, 3, 4, 3), kernel_shape=[2, 2, 2], strides=[1, 2, 1], outputs=2)
    window = {"kernel_shape": [2, 3], "strides": [2, 2], "auto_pad": "SAME_UPPER"}
    for counts in 0, 1:
        g.node("AveragePool", x, **window, count_include_pad=counts)
        # On both axes, a last window would start after the input.
        g.node(
            "AveragePool",
            x,
            kernel_shape=[2, 1],
            strides=[2, 3],
            pads=[1, 0, 1, 0],
            ceil_mode=1,
            count_include_pad=counts,
        )
    g.node("LpPool", x, **window)
    g.node("MaxPool", g.input(1, 1, "tokens", 3, 2), kernel_shape=[2] * 3, strides=[2] * 3, auto_pad="SAME_LOWER")


@case(".random_like(")
def random_bernoulli(g):
    g.node("Bernoulli", g.exactly(np.full((100, 200), 0.3), FLOAT))


@case("offset", "support_vectors")
def traditional_models(g):
    node = functools.partial(g.node, domain="ai.onnx.ml")
    x = node(
        "Imputer",
        g.exactly([[1, np.nan, 3], [np.nan, 0.5, -1]], FLOAT),
        imputed_value_floats=[0.1, 0.2, 0.3],
        replaced_value_float=np.nan,
    )
    node("Imputer", g.exactly([[1, -1], [-1, 4]]), imputed_value_int64s=[7], replaced_value_int64=-1)
    node("OneHotEncoder", g.exactly([[4, 1], [7, 2]]), cats_int64s=[1, 2, 4], zeros=1)
    x = node("Scaler", x, offset=[0.5, 0.0, 1.0], scale=[2.0, 0.5, -0.3])
    vectors = {"n_supports": 2, "support_vectors": g.values([6]), "coefficients": [0.5, -2.0], "rho": [0.3]}
    for kernel in "LINEAR", "POLY", "RBF", "SIGMOID":
        node("SVMRegressor", x, kernel_type=kernel, kernel_params=[0.4, 0.2, 3.0], **vectors)
    node("SVMRegressor", x, coefficients=[1.0, 2.0, -1.0], rho=[0.1], kernel_params=[0.0] * 3, one_class=1)
    g.needs_its_inputs = False  # It has no test to give them to.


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
