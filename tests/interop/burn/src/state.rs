//! A record that is no module, with every kind of scalar and bare tensors (up to Burn 0.21).

use crate::backend::{fixed_input, Cpu};
use crate::{recorders, summary, Outcome};
use burn::module::ParamId;
use burn::prelude::*;
use burn::record::Record;
use burn::tensor::{bf16, f16};
use hashbrown::HashMap;
use serde_json::Value;
use std::path::Path;

#[derive(Record, Clone)]
pub struct State<B: Backend> {
    unit: (),
    name: String,
    flag: bool,
    float16: f16,
    bfloat16: bf16,
    float32: f32,
    float64: f64,
    int8: i8,
    int16: i16,
    int32: i32,
    int64: i64,
    uint8: u8,
    uint16: u16,
    uint32: u32,
    uint64: u64,
    size: usize,
    best: Option<f64>,
    worst: Option<f64>,
    history: Vec<f32>,
    window: [u32; 2],
    pair: (usize, String),
    floats: Tensor<B, 2>,
    ints: Tensor<B, 1, Int>,
    bools: Tensor<B, 1, Bool>,
    by_param: HashMap<ParamId, Tensor<B, 1>>,
}

pub fn example() -> State<Cpu> {
    let device = &Default::default();
    State {
        unit: (),
        name: "Glut \"ü\" 火".into(),
        flag: true,
        float16: f16::from_f32(1.5),
        bfloat16: bf16::from_f32(-2.5),
        float32: 0.1,
        float64: -1.0e-300,
        int8: i8::MIN,
        int16: -300,
        int32: -70_000,
        int64: i64::MIN,
        uint8: u8::MAX,
        uint16: 300,
        uint32: 70_000,
        uint64: u64::MAX,
        size: 42,
        best: Some(2.0),
        worst: None,
        history: vec![2.25, 1.0, 0.125],
        window: [3, 251],
        pair: (7, String::new()),
        floats: fixed_input([2, 3], device),
        ints: Tensor::from_ints([-300, 0, 7, 1000], device),
        bools: fixed_input::<Cpu, 1>([5], device).greater_elem(0.0),
        by_param: (2..4).map(|length| (ParamId::new(), fixed_input([length], device))).collect(),
    }
}

pub fn describe(path: &Path) -> Outcome<Value> {
    summary::of_record(recorders::load::<Cpu, State<Cpu>>(path)?)
}
