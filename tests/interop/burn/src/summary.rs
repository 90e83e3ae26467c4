//! Describes a record as Burn sees it: its tensors and its scalars, by dotted path.

use crate::Outcome;
use burn::prelude::*;
use serde_json::{json, Map, Value};

pub fn tensor(id: Option<String>, kind: &str, shape: &[usize], values: &[f64]) -> Value {
    json!({
        "id": id,
        "kind": kind,
        "shape": shape,
        "sum": values.iter().sum::<f64>(),
        "abs_sum": values.iter().map(|value| value.abs()).sum::<f64>(),
    })
}

#[derive(Default)]
struct Summary {
    tensors: Vec<Value>,
    scalars: Map<String, Value>,
}

impl Summary {
    fn add_tensor(&mut self, path: &str, mut row: Value) {
        row.as_object_mut().unwrap().shift_insert(0, "path".into(), path.into());
        self.tensors.push(row);
    }

    fn into_json(self) -> Value {
        json!({ "tensors": self.tensors, "scalars": self.scalars })
    }

    #[cfg(not(since_0_22))]
    fn add_item(&mut self, path: &str, item: &Value) -> Outcome<()> {
        let below = |name: &str| if path.is_empty() { name.to_string() } else { format!("{path}.{name}") };
        match item {
            Value::Object(fields) if fields.contains_key("param") => {
                self.add_tensor(path, serialized_tensor(item["id"].as_str().map(String::from), &item["param"])?);
            }
            Value::Object(fields) if fields.contains_key("shape") => {
                self.add_tensor(path, serialized_tensor(None, item)?)
            }
            Value::Object(fields) => fields.iter().try_for_each(|(name, field)| self.add_item(&below(name), field))?,
            Value::Array(elements) => {
                for (index, element) in elements.iter().enumerate() {
                    self.add_item(&below(&index.to_string()), element)?;
                }
            }
            Value::Null => {}
            scalar => drop(self.scalars.insert(path.into(), scalar.clone())),
        }
        Ok(())
    }
}

#[cfg(not(since_0_22))]
pub fn of_record<B: Backend, R: burn::record::Record<B>>(record: R) -> Outcome<Value> {
    let mut summary = Summary::default();
    summary.add_item("", &serde_json::to_value(record.into_item::<burn::record::DoublePrecisionSettings>())?)?;
    Ok(summary.into_json())
}

#[cfg(since_0_22)]
pub fn of_burnpack(bytes: burn::tensor::Bytes) -> Outcome<Value> {
    use burn_store::burn_pack::{Reader, Scalar};

    let reader = Reader::from_bytes(bytes)?;
    let mut summary = Summary::default();
    for (path, scalar) in reader.scalars() {
        let value = match *scalar {
            Scalar::Int(value) => json!(value),
            Scalar::UInt(value) => json!(value),
            Scalar::Float(value) => json!(value),
            Scalar::Bool(value) => json!(value),
        };
        summary.scalars.insert(path.clone(), value);
    }
    for entry in reader.into_tensors()? {
        let (path, dtype, shape, id, bytes) = entry.into_parts()?;
        let id = id.map(|number| crate::params::id_text(&number.into()));
        summary.add_tensor(&path, tensor_data(id, TensorData::from_bytes(bytes, shape, dtype)));
    }
    Ok(summary.into_json())
}

#[cfg(not(since_0_14))]
fn serialized_tensor(id: Option<String>, item: &Value) -> Outcome<Value> {
    let elements = item["value"].as_array().ok_or("a tensor without values")?;
    let kind = match elements.first() {
        Some(Value::Bool(_)) => "bool",
        Some(number) if number.is_i64() => "int",
        _ => "float",
    };
    let number = |element: &Value| element.as_f64().unwrap_or(f64::from(u8::from(element == true)));
    let shape: Vec<usize> = serde_json::from_value(item["shape"].clone())?;
    Ok(tensor(id, kind, &shape, &elements.iter().map(number).collect::<Vec<_>>()))
}

#[cfg(all(since_0_14, not(since_0_22)))]
fn serialized_tensor(id: Option<String>, item: &Value) -> Outcome<Value> {
    Ok(tensor_data(id, serde_json::from_value(item.clone())?))
}

#[cfg(since_0_14)]
fn tensor_data(id: Option<String>, data: TensorData) -> Value {
    use crate::backend::{values, Cpu as B};

    #[cfg(not(since_0_22))]
    let (dtype, shape) = (data.dtype, data.shape.to_vec());
    #[cfg(since_0_22)]
    let (dtype, shape) = (data.dtype(), data.shape().to_vec());
    if let burn::tensor::DType::QFloat(_) = dtype {
        let dequantized = match shape.len() {
            1 => values(Tensor::<B, 1>::from_data(data, &Default::default())),
            _ => values(Tensor::<B, 2>::from_data(data, &Default::default())),
        };
        let mut row = tensor(id, "float", &shape, &dequantized);
        row["dequantized"] = json!(dequantized);
        return row;
    }
    let kind = match (dtype.is_float(), dtype.is_bool()) {
        (true, _) => "float",
        (_, true) => "bool",
        _ => "int",
    };
    tensor(id, kind, &shape, &data.iter::<f64>().collect::<Vec<_>>())
}
