"""scikit-learn's pipelines, as skl2onnx writes them, beside onnxruntime."""

import json
import warnings

import numpy as np
import onnx
import pandas as pd
import pytest
from emberscope import run
from onnx import TensorProto, helper
from running import RefusedError, assert_close, run_cli, run_peer
from skl2onnx import to_onnx
from skl2onnx.common.data_types import DictionaryType, FloatTensorType, StringTensorType
from sklearn import (
    calibration,
    cluster,
    compose,
    decomposition,
    ensemble,
    feature_extraction,
    feature_selection,
    gaussian_process,
    impute,
    linear_model,
    naive_bayes,
    neighbors,
    neural_network,
    preprocessing,
    svm,
    tree,
)
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.pipeline import make_pipeline

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((150, 5)).astype("float32")
NUMBER = X[:, 0] + X[:, 1] * X[:, 2] + RANDOM.standard_normal(150) / 3
TARGETS = {
    "two": np.where(NUMBER > 0, "yes", "no"),
    "four": np.array(["ant", "bée", "cat, big", "dog"])[np.digitize(NUMBER, [-1, 0, 1])],
    "integers": np.array([7, 3, 11])[np.digitize(NUMBER, [-0.5, 0.5])],
}
FRESH = RANDOM.standard_normal((300, 5)).astype("float32")


def converted(model, sample, *targets, **options):
    with warnings.catch_warnings(action="ignore"):
        return to_onnx(model.fit(sample, *targets), None if "initial_types" in options else sample[:1], **options)


def assert_outputs(actual, report, expected):
    for ours, listed, theirs in zip(actual, report["outputs"], expected, strict=True):
        if isinstance(theirs, list):
            assert [list(row) for row in listed["values"]] == [[str(key) for key in row] for row in theirs]
            values = np.array([list(row.values()) for row in theirs], "float32")
            assert_close([ours, np.array([list(row.values()) for row in listed["values"]], "float32")], [values] * 2)
        elif theirs.dtype == object:
            assert ours.tolist() == theirs.tolist()
            assert listed["values"] == theirs.ravel().tolist()
        else:
            assert_close([ours], [theirs])


def assert_agrees(model, inputs):
    assert_outputs(*run_cli(model, inputs), run_peer(model, inputs))


def edges_of(model, path):
    """What the file declares of its results is taken out first, so that it cannot help."""
    bare = onnx.ModelProto()
    bare.CopyFrom(model)
    bare.graph.ClearField("value_info")
    for output in bare.graph.output:
        output.ClearField("type")
    for value in bare.graph.input:
        value.type.tensor_type.shape.dim[0].dim_param = "rows"
    onnx.save(bare, path)
    nodes = json.loads(run("inspect", path, "--json").stdout)["graph"]["nodes"]
    return {value["name"]: value for node in nodes for value in node["output_types"]}


def test_a_pipeline_with_a_forest_and_string_labels(tmp_path):
    def table_of(values):
        table = pd.DataFrame({"age": values[:, 0], "body mass": np.where(values[:, 3] > 1, np.nan, values[:, 1])})
        table["colour"] = np.array(["red", 'a "warm", green', "blü", "new"])[np.digitize(values[:, 2], [-1, 0, 2.7])]
        table["floor"] = np.digitize(values[:, 4], [-1, 0, 1])
        return table.astype({"colour": object})

    columns = compose.make_column_transformer(
        (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), ["age", "body mass"]),
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), ["colour", "floor"]),
    )
    pipeline = make_pipeline(columns, ensemble.RandomForestClassifier(20, random_state=0))
    model, fresh = converted(pipeline, table_of(X), TARGETS["four"]), table_of(FRESH)
    inputs = {value.name: fresh[[column]].to_numpy() for value, column in zip(model.graph.input, fresh, strict=True)}
    expected = run_peer(model, inputs)
    assert expected[0].tolist() == pipeline.predict(fresh).tolist()
    assert_agrees(model, inputs)

    fresh.to_csv(tmp_path / "rows.csv")
    assert_outputs(*run_cli(model, {}, "--input", tmp_path / "rows.csv"), expected)
    typed = [f"--value={name}={json.dumps(column[:9].tolist())}" for name, column in inputs.items()]
    assert_outputs(*run_cli(model, {}, *typed), [each[:9] for each in expected])

    edges = edges_of(model, tmp_path / "bare.onnx")
    maps = edges.pop("output_probability")
    assert "sequence of map" in json.dumps(maps)
    probe = onnx.ModelProto()
    probe.CopyFrom(model)
    probe.graph.ClearField("output")
    probe.graph.output.extend(onnx.ValueInfoProto(name=name) for name in edges)
    for edge, value in zip(edges.values(), run_peer(probe, inputs), strict=True):
        assert [len(fresh) if axis == "rows" else axis for axis in edge["shape"]] == list(value.shape), edge


CLASSIFIERS = {
    "tree": tree.DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": ensemble.RandomForestClassifier(10, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=8, random_state=0),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=3, random_state=0),
    "logistic": linear_model.LogisticRegression(),
    "ridge": linear_model.RidgeClassifier(),
    "linear svm": svm.LinearSVC(),
    "rbf svm": svm.SVC(),
    "svm with probabilities": svm.SVC(kernel="poly", coef0=1, probability=True, random_state=0),
    "sigmoid svm": svm.NuSVC(nu=0.2, kernel="sigmoid"),
    "calibrated": calibration.CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    "bayes": naive_bayes.GaussianNB(),
    "neighbours": neighbors.KNeighborsClassifier(3),
    "perceptron": neural_network.MLPClassifier((6,), max_iter=5, random_state=0),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", CLASSIFIERS)
def test_classifiers(name, target):
    assert_agrees(converted(CLASSIFIERS[name], X, TARGETS[target]), {"X": FRESH})


OTHERS = {
    "forest": ensemble.ExtraTreesRegressor(5, random_state=0),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=5),
    "isolation": ensemble.IsolationForest(n_estimators=2, random_state=0),
    "linear": linear_model.LinearRegression(),
    "svr": svm.SVR(),
    "linear svr": svm.SVR(kernel="linear"),
    "one class": svm.OneClassSVM(),
    "means": cluster.KMeans(3, random_state=0),
    "components": make_pipeline(preprocessing.RobustScaler(), decomposition.PCA(2)),
    "l1": preprocessing.Normalizer("l1"),
    "l2": preprocessing.Normalizer("l2"),
    "max": preprocessing.Normalizer("max"),
    "binary": preprocessing.Binarizer(threshold=0.3),
    "bins": preprocessing.KBinsDiscretizer(3, encode="onehot-dense"),
    "best": feature_selection.SelectKBest(feature_selection.f_regression, k=2),
    "polynomial": preprocessing.PolynomialFeatures(),
}


@pytest.mark.parametrize("name", OTHERS)
def test_regressors_and_transformers(name):
    assert_agrees(converted(OTHERS[name], X, NUMBER, target_opset={"": 18, "ai.onnx.ml": 3}), {"X": FRESH})


def test_distances_in_f64():
    kernel = gaussian_process.kernels.RBF()
    process = gaussian_process.GaussianProcessRegressor(kernel, alpha=0.1, optimizer=None)
    model = converted(process, X.astype("float64"), NUMBER, options={"optim": "cdist"})
    assert "CDist" in {node.op_type for node in model.graph.node}
    assert_agrees(model, {"X": FRESH.astype("float64")})


TEXTS = ["The cat sat, and THE dog ran.", "Élan: a dog; a big dog", "", "cats? The cat!", "big big Über-dog"]


@pytest.mark.parametrize(
    ("vectoriser", "options"),
    [
        (TfidfVectorizer(ngram_range=(1, 2)), {}),
        (CountVectorizer(stop_words=["the", "and"]), {}),
        (CountVectorizer(binary=True), {"separators": [" ", "[.,;]", "\\?"]}),
        (TfidfVectorizer(analyzer="char", ngram_range=(1, 3)), {}),
    ],
)
def test_texts(vectoriser, options):
    pipeline = make_pipeline(vectoriser, linear_model.LogisticRegression())
    options = {type(vectoriser): options | {"locale": "C.UTF-8"}}
    types = [("X", StringTensorType([None, 1]))]
    model = converted(pipeline, TEXTS, list("ababa"), initial_types=types, options=options)
    texts = [*TEXTS, "ÜBER a Big Cat, sat", "the"]
    expected = run_peer(model, {"X": np.array(texts, object)[:, None]})
    assert_outputs(*run_cli(model, {}, *(part for text in texts for part in ("--text", text))), expected)


def test_a_map_as_the_input():
    types = [("X", DictionaryType(StringTensorType([1]), FloatTensorType([1])))]
    model = converted(feature_extraction.DictVectorizer(), [{"a": 1, "b": 2}, {"c": 3}], initial_types=types)
    row = {"c": 0.5, "unknown": 9.0, "a": -2.0}
    assert_outputs(*run_cli(model, {}, "--value", json.dumps(row)), run_peer(model, {"X": row}))


def model_of(op, types, domain="ai.onnx.ml", outputs=1, version=3, **attributes):
    inputs = [helper.make_value_info(f"x{index}", each) for index, each in enumerate(types)]
    names = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, [value.name for value in inputs], names, domain=domain, **attributes)
    graph = helper.make_graph([node], op, inputs, [onnx.ValueInfoProto(name=name) for name in names])
    opsets = [helper.make_opsetid(*pair) for pair in (("", 20), ("ai.onnx.ml", version), ("com.microsoft", 1))]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10)


WORDS = np.array([["b", "zebra"], ["", "a b  cd"]], object)
IDS = np.array([[3, -1], [0, 8]])
GAPS = np.where(FRESH[:40] > 1, np.nan, FRESH[:40].round())
STUMPS = {
    "nodes_treeids": [0, 0, 0, 1, 1, 1],
    "nodes_nodeids": [0, 1, 2, 0, 1, 2],
    "nodes_featureids": [0, 0, 0, 3, 0, 0],
    "nodes_values": [0.0, 0.0, 0.0, -1.0, 0.0, 0.0],
    "nodes_truenodeids": [1, 0, 0, 1, 0, 0],
    "nodes_falsenodeids": [2, 0, 0, 2, 0, 0],
    "nodes_missing_value_tracks_true": [1, 0, 0, 0, 0, 0],
}


def stumps(prefix, mode, ids, weights, **attributes):
    leaves = {"treeids": [0, 0, 1, 1], "nodeids": [1, 2, 1, 2], "ids": ids, "weights": weights}
    leaves = {f"{prefix}_{key}": value for key, value in leaves.items()}
    return STUMPS | {"nodes_modes": [f"BRANCH_{mode}", "LEAF", "LEAF"] * 2} | leaves | attributes


MICROSOFT = {"domain": "com.microsoft"}
NODES = [
    ("CategoryMapper", [WORDS], {"cats_strings": ["b", ""], "cats_int64s": [5, 6], "default_int64": 9}),
    ("CategoryMapper", [IDS], {"cats_strings": ["b", "c"], "cats_int64s": [8, 3]}),
    ("LabelEncoder", [WORDS], {"version": 1, "classes_strings": ["zebra", "b"]}),
    ("LabelEncoder", [GAPS], {"version": 4, "keys_floats": [np.nan, 0.0], "values_strings": ["gap", "zero"]}),
    ("LabelEncoder", [WORDS], {"keys_strings": ["b"], "values_floats": [0.5], "default_float": 2.0}),
    ("FeatureVectorizer", [FRESH[:2], FRESH[2:4]], {"inputdimensions": [2, 7]}),
    ("Imputer", [IDS], {"imputed_value_int64s": [4, 5], "replaced_value_int64": -1}),
    ("OneHotEncoder", [FRESH * 2], {"cats_int64s": [1, 0, -2]}),
    (
        "LinearRegressor",
        [IDS.astype("float32")],
        {"coefficients": [1.0, 2, 3, -4], "targets": 2, "post_transform": "SOFTMAX"},
    ),
    ("MurmurHash3", [WORDS], MICROSOFT | {"seed": 3}),
    ("MurmurHash3", [IDS.astype("int32")], MICROSOFT | {"positive": 0}),
    ("Tokenizer", [WORDS], MICROSOFT | {"mark": 1, "mincharnum": 2, "pad_value": "#", "separators": [" +", "b"]}),
    ("Tokenizer", [WORDS], MICROSOFT | {"mark": 0, "mincharnum": 2, "pad_value": "#", "tokenexp": "[a-d]+"}),
    ("Cast", [np.append(GAPS[0] / 7, [np.inf, 1e20]).astype("float32")], {"domain": "", "to": TensorProto.STRING}),
    ("Cast", [np.array(["1e3", "-INF", "0.25"], object)], {"domain": "", "to": TensorProto.FLOAT}),
    ("Equal", [WORDS, np.array(["", "zebra"], object)], {"domain": ""}),
    ("Where", [IDS > 0, WORDS, np.array(["x", "b"], object)], {"domain": ""}),
    ("Unique", [np.array(["b", "a", "b", ""], object)], {"domain": "", "outputs": 4}),
    *(
        (
            "TreeEnsembleRegressor",
            [GAPS],
            stumps("target", mode, [0, 1, 1, 1], [0.1, 0.2, 0.7, 0.4], n_targets=2, **rest),
        )
        for mode, rest in [
            ("LT", {"aggregate_function": "MIN"}),
            ("GTE", {"aggregate_function": "MAX", "post_transform": "SOFTMAX_ZERO"}),
            ("GT", {"aggregate_function": "AVERAGE", "post_transform": "LOGISTIC"}),
            ("EQ", {"post_transform": "SOFTMAX", "base_values": [0.0, 2.0]}),
            ("NEQ", {"post_transform": "PROBIT", "aggregate_function": "AVERAGE"}),
        ]
    ),
    *(
        (
            "TreeEnsembleClassifier",
            [GAPS],
            stumps("class", "LEQ", [0] * 4, weights, outputs=2, classlabels_int64s=[4, 9], **rest),
        )
        for weights, rest in [
            ([0.1, 0.2, 0.7, 0.3], {}),
            ([0.1, -0.5, 0.7, -0.2], {}),
            ([0.1, -0.5, 0.7, -0.2], {"post_transform": "LOGISTIC", "base_values": [-0.6]}),
        ]
    ),
]


@pytest.mark.parametrize(("op", "inputs", "attributes"), NODES, ids=[case[0] for case in NODES])
def test_single_nodes(op, inputs, attributes):
    types = [helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(each.dtype), each.shape) for each in inputs]
    assert_agrees(model_of(op, types, **attributes), {f"x{index}": each for index, each in enumerate(inputs)})


@pytest.mark.parametrize("to", ["TO_FLOAT", "TO_STRING", "TO_INT64"])
@pytest.mark.parametrize("form", ["DENSE", "SPARSE"])
def test_a_map_is_cast(to, form):
    floats = helper.make_map_type_proto(TensorProto.INT64, helper.make_tensor_type_proto(TensorProto.FLOAT, []))
    model, row = model_of("CastMap", [floats], cast_to=to, map_form=form, max_map=12), {10: 1.5, 2: -3.0}
    assert_outputs(*run_cli(model, {}, "--value", json.dumps(row)), run_peer(model, {"x0": row}))


def test_a_tree_with_a_cycle_is_refused():
    attributes = stumps("target", "LT", [0] * 4, [1.0] * 4, n_targets=1, nodes_truenodeids=[0] * 6)
    model = model_of("TreeEnsembleRegressor", [helper.make_tensor_type_proto(TensorProto.FLOAT, None)], **attributes)
    with pytest.raises(RefusedError, match="cycle"):
        run_cli(model, {"x0": FRESH})
