//! Every shape of field that a module can have.

use burn::module::{Param, ParamId};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig, Relu};
use burn::prelude::*;

#[derive(Module, Debug)]
pub struct Tree<B: Backend> {
    scale: Param<Tensor<B, 1>>,
    counts: Param<Tensor<B, 2, Int>>,
    mask: Param<Tensor<B, 1, Bool>>,
    present: Option<Linear<B>>,
    absent: Option<Linear<B>>,
    list: Vec<Linear<B>>,
    empty: Vec<Linear<B>>,
    grid: Vec<Vec<Linear<B>>>,
    array: [Linear<B>; 2],
    tuple: (Linear<B>, LayerNorm<B>),
    first: Branch<B>,
    second: Branch<B>,
    table: Tensor<B, 1>,
    activation: Relu,
    depth: usize,
    rate: f64,
    enabled: bool,
    label: String,
    window: [usize; 2],
    limit: Option<usize>,
}

#[derive(Module, Debug)]
pub enum Branch<B: Backend> {
    Dense(Linear<B>),
    Norm(LayerNorm<B>),
}

impl<B: Backend> Branch<B> {
    fn forward(&self, input: Tensor<B, 2>) -> Tensor<B, 2> {
        match self {
            Branch::Dense(dense) => dense.forward(input),
            Branch::Norm(norm) => norm.forward(input),
        }
    }
}

impl<B: Backend> Tree<B> {
    pub fn new(device: &Device<B>) -> Self {
        let linear = || LinearConfig::new(3, 3).init(device);
        let norm = || LayerNormConfig::new(3).init(device);
        Self {
            scale: Param::from_tensor(Tensor::zeros([3], device)),
            counts: Param::initialized(ParamId::new(), Tensor::zeros([2, 3], device)),
            mask: Param::initialized(ParamId::new(), Tensor::<B, 1>::zeros([13], device).greater_elem(0.0)),
            present: Some(linear()),
            absent: None,
            list: vec![linear(), linear(), linear()],
            empty: vec![],
            grid: vec![vec![linear()], vec![linear(), linear()]],
            array: [linear(), linear()].into(),
            tuple: (linear(), norm()),
            first: Branch::Dense(linear()),
            second: Branch::Norm(norm()),
            table: Tensor::ones([3], device),
            activation: Relu::new(),
            depth: 3,
            rate: 0.25,
            enabled: true,
            label: "tree".into(),
            window: [2, 5],
            limit: Some(7),
        }
    }

    /// Runs each field on an input of shape [2, 3].
    pub fn forward(&self, input: Tensor<B, 2>) -> Vec<(&'static str, Tensor<B, 1>)> {
        let x = || input.clone();
        let chain = |layers: Vec<&Linear<B>>| layers.iter().fold(x(), |x, layer| layer.forward(x)).flatten(0, 1);
        vec![
            ("scale", self.scale.val() * self.table.clone()),
            ("counts", self.counts.val().float().flatten(0, 1)),
            ("mask", self.mask.val().float()),
            ("options", chain(self.present.iter().chain(&self.absent).collect())),
            ("list", chain(self.list.iter().chain(&self.empty).collect())),
            ("grid", chain(self.grid.iter().flatten().collect())),
            ("array", chain(<[_; 2]>::from(self.array.clone()).iter().collect())),
            ("tuple", self.tuple.1.forward(self.tuple.0.forward(x())).flatten(0, 1)),
            ("enums", self.second.forward(self.first.forward(self.activation.forward(x()))).flatten(0, 1)),
        ]
    }
}
