"""Writes tests/fixtures/exported: tiny language models as optimum and onnxruntime-genai export them.

    python make_exported_fixtures.py optimum   # with optimum-onnx 0.1, which needs transformers 4
    python make_exported_fixtures.py genai replies operators

The first three are tests/fixtures/hub's models of the same names, whose configs and tokenizers serve them too.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import onnx

FIXTURES = Path(__file__).parents[1] / "fixtures"
TARGET = FIXTURES / "exported"
OPTIMUM = {
    "llama": ("text-generation", ["model"]),
    "t5": ("text2text-generation", ["encoder_model", "decoder_model_merged"]),
    "whisper": ("automatic-speech-recognition", ["encoder_model", "decoder_model_merged"]),
}
PROMPT = [5, 17, 9, 33, 21, 8, 40, 13, 7]


def keep_small(source, target):
    """Names are most of such a file."""
    model = onnx.load(source)
    names = {}

    def shorten(name):
        return names.setdefault(name, f"v{len(names)}") if name.startswith("/") else name

    def visit(graph):
        graph.ClearField("value_info")
        for value in [*graph.initializer, *graph.output]:
            value.name = shorten(value.name)
        for node in graph.node:
            node.ClearField("name")
            node.input[:], node.output[:] = map(shorten, list(node.input)), map(shorten, list(node.output))
            for attribute in node.attribute:
                if attribute.HasField("g"):
                    visit(attribute.g)

    visit(model.graph)
    target.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, target)


def optimum(scratch):
    from optimum.exporters.onnx import main_export

    for name, (task, files) in OPTIMUM.items():
        source = shutil.copytree(FIXTURES / "hub" / name, scratch / name, ignore=shutil.ignore_patterns("token*"))
        shapes = {"feature_size": 8, "nb_max_frames": 100} if name == "whisper" else {}
        if name == "whisper":  # optimum takes the encoder's heads for the decoder's.
            config = json.loads((source / "config.json").read_text()) | {"encoder_attention_heads": 4}
            (source / "config.json").write_text(json.dumps(config))
        main_export(str(source), scratch / "out", task=f"{task}-with-past", dtype="fp32", do_validation=False, **shapes)
        for file in files:
            keep_small(scratch / "out" / f"{file}.onnx", TARGET / name / f"{file}.onnx")
        shutil.rmtree(scratch / "out")


def genai(scratch):
    import exported_models

    built = exported_models.built_by_genai("gemma2", "fp32", scratch)
    keep_small(built, TARGET / "gemma2/model.onnx")
    shutil.copy(built.with_name("genai_config.json"), TARGET / "gemma2")


def replies(_):
    import exported_models

    files = ["llama/model.onnx", "gemma2/model.onnx", "t5/decoder_model_merged.onnx"]
    lines = [f'  "prompt": {PROMPT}']
    for file in files:
        ids, probabilities = exported_models.greedy(exported_models.peer_logits(TARGET / file, PROMPT, 12))
        lines.append(f'  "{file}": {json.dumps({"ids": ids, "probabilities": [round(x, 6) for x in probabilities]})}')
    (TARGET / "replies.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


def operators(_):
    """Random cases of each family in one graph, whose inputs are weights, with onnxruntime's outputs."""
    import numpy as np
    from microsoft_cases import FAMILIES
    from running import Builder, run_peer
    from test_optimised_models import model_of

    graphs = []
    for family in FAMILIES:
        builders = [Builder(seed) for seed in range(60)]
        for builder in builders:
            family(builder)
            builder.weights += [onnx.numpy_helper.from_array(value, name) for name, value in builder.inputs.items()]
            builder.inputs = {}
        models = [model_of(builder) for builder in builders if builder.opset == 21]
        fitting = [m for m in models if m.ByteSize() < 20_000 and all(w.data_type != 10 for w in m.graph.initializer)]
        for index, model in enumerate(fitting[:3]):
            # Rows of a present past a sequence's end may hold anything.
            del model.graph.output[1 if family.__name__ == "group_query_attention" else 9 :]
            graphs.append(onnx.compose.add_prefix_graph(model.graph, f"{family.__name__}.{index}."))
    whole = onnx.helper.make_model(graphs[0], opset_imports=models[0].opset_import, ir_version=10)
    for graph in graphs[1:]:
        whole.graph.MergeFrom(graph)
    onnx.save(whole, TARGET / "operators.onnx")
    names = [output.name for output in whole.graph.output]
    np.savez_compressed(TARGET / "operators.npz", **dict(zip(names, run_peer(whole, {}), strict=True)))


if __name__ == "__main__":
    for part in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as folder:
            {"optimum": optimum, "genai": genai, "replies": replies, "operators": operators}[part](Path(folder))
