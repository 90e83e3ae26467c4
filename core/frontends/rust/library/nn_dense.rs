// Linear layers, embeddings, and the modules that only act in training.

#[derive(Config)]
enum LinearLayout { Row, Col }

#[derive(Config)]
struct LinearConfig {
    d_input: usize,
    d_output: usize,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(19)] #[config(default = "LinearLayout::Row")] layout: LinearLayout,
}

#[derive(Module)]
struct Linear {
    weight: Param<Tensor<2>>,
    bias: Option<Param<Tensor<1>>>,
}

fn linear_layer(inputs: usize, outputs: usize, has_bias: bool) -> Linear {
    Linear { weight: param_of_sizes([inputs, outputs]), bias: optional_param(has_bias, outputs) }
}

/// For a LinearConfig or a SwiGluConfig.
fn linear_layer_of(config: _) -> Linear {
    let mut layer = linear_layer(config.d_input, config.d_output, config.bias);
    #[since(19)]
    if let LinearLayout::Col = config.layout {
        layer.weight.is_transposed = true;
    }
    layer
}

impl LinearConfig {
    fn init(&self) -> Linear { linear_layer_of(self) }
    fn init_with(&self) -> Linear { self.init() }
}

impl Linear {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct EmbeddingConfig {
    n_embedding: usize,
    d_model: usize,
    #[config(default = "Initializer::Normal { mean: 0.0, std: 1.0 }")] initializer: Initializer,
}

#[derive(Module)]
struct Embedding {
    weight: Param<Tensor<2>>,
}

impl EmbeddingConfig {
    fn init(&self) -> Embedding { Embedding { weight: param_of_sizes([self.n_embedding, self.d_model]) } }
    fn init_with(&self) -> Embedding { self.init() }
}

impl Embedding {
    fn forward(&self, tokens: Tensor<2, Int>) -> Tensor<3> {
        if intrinsic::is_as_loaded(self) {
            return intrinsic::layer(self, tokens);
        }
        module::embedding(self.weight.val(), tokens)
    }
}

#[derive(Config)]
struct SwiGluConfig {
    d_input: usize,
    d_output: usize,
    #[config(default = false)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(19)] #[config(default = "LinearLayout::Row")] layout: LinearLayout,
}

#[derive(Module)]
struct SwiGlu {
    linear_inner: Linear,
    linear_outer: Linear,
}

impl SwiGluConfig {
    fn init(&self) -> SwiGlu { SwiGlu { linear_inner: linear_layer_of(self), linear_outer: linear_layer_of(self) } }
}

impl SwiGlu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        activation::silu(self.linear_inner.forward(x)) * self.linear_outer.forward(x)
    }
}

#[derive(Config)]
struct DropoutConfig { prob: f64 }

#[derive(Module)]
struct Dropout { prob: f64 }

impl DropoutConfig {
    fn init(&self) -> Dropout { Dropout { prob: self.prob } }
}

impl Dropout {
    fn forward<T>(&self, x: T) -> T { x }
}

#[derive(Config)]
struct GaussianNoiseConfig { std: f64 }

#[derive(Module)]
struct GaussianNoise { std: f64 }

impl GaussianNoiseConfig {
    fn init(&self) -> GaussianNoise { GaussianNoise { std: self.std } }
}

impl GaussianNoise {
    fn forward<T>(&self, x: T) -> T { x }
}

#[derive(Config)]
struct CosineSimilarityConfig {
    #[config(default = 1)] dim: isize,
    #[config(default = 1e-8)] eps: f64,
}

#[derive(Module)]
struct CosineSimilarity { dim: isize, eps: f64 }

impl CosineSimilarityConfig {
    fn init(&self) -> CosineSimilarity { CosineSimilarity { dim: self.dim, eps: self.eps } }
}

impl CosineSimilarity {
    fn forward(&self, one: Tensor<2>, other: Tensor<2>) -> Tensor<1> {
        linalg::cosine_similarity(one, other, self.dim, Some(self.eps)).flatten(0, 1)
    }
}

#[derive(Config)]
struct PairwiseDistanceConfig {
    #[config(default = 2.0)] p: f64,
    #[config(default = 1e-6)] eps: f64,
}

#[derive(Module)]
struct PairwiseDistance { p: f64, eps: f64 }

impl PairwiseDistanceConfig {
    fn init(&self) -> PairwiseDistance { PairwiseDistance { p: self.p, eps: self.eps } }
}

impl PairwiseDistance {
    fn forward(&self, one: Tensor<2>, other: Tensor<2>) -> Tensor<1> {
        linalg::lp_norm(one - other + self.eps, self.p, 1).flatten(0, 1)
    }
}
