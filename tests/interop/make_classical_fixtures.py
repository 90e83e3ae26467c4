"""Writes tests/fixtures/classical: a small pipeline, rows for it, and what onnxruntime makes of them."""

import json
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from running import run_peer
from skl2onnx import to_onnx
from sklearn import compose, ensemble, impute, preprocessing
from sklearn.pipeline import make_pipeline

folder = Path(__file__).parents[1] / "fixtures" / "classical"
folder.mkdir(exist_ok=True)
random = np.random.default_rng(0)
colours = np.array(["red", 'a "warm", green', "blü"], object)[random.integers(0, 3, 60)]
table = pd.DataFrame({"body mass": random.standard_normal(60).astype("float32"), "colour": colours})
table = table.astype({"colour": object})
labels = np.where(colours == "red", "ant", np.where(table["body mass"] > 0, "bée", "cat"))
columns = compose.make_column_transformer(
    (make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler()), ["body mass"]),
    (preprocessing.OneHotEncoder(), ["colour"]),
)
pipeline = make_pipeline(columns, ensemble.RandomForestClassifier(4, max_depth=2, random_state=0))
model = to_onnx(pipeline.fit(table, labels), table[:1], name="forest")
onnx.save(model, folder / "forest.onnx")

rows = table[:6].copy()
rows.loc[1, "body mass"] = np.nan
rows.to_csv(folder / "rows.csv", index=False)
found, shares = run_peer(model, {"body_mass": rows[["body mass"]].to_numpy(), "colour": rows[["colour"]].to_numpy()})
(folder / "onnxruntime.json").write_text(json.dumps({"labels": found.tolist(), "shares": shares}) + "\n")
