// Norms.

#[derive(Config)]
struct BatchNormConfig {
    num_features: usize,
    #[config(default = 1e-5)] epsilon: f64,
    #[config(default = 0.1)] momentum: f64,
}

#[derive(Module)]
struct BatchNorm {
    gamma: Param<Tensor<1>>,
    beta: Param<Tensor<1>>,
    running_mean: RunningState<Tensor<1>>,
    running_var: RunningState<Tensor<1>>,
    momentum: f64,
    epsilon: f64,
}

impl BatchNormConfig {
    fn init(&self) -> BatchNorm {
        let (zeros, ones) = (filled_param(self.num_features, 0.0), filled_param(self.num_features, 1.0));
        BatchNorm {
            gamma: ones, beta: zeros,
            running_mean: RunningState { state: zeros }, running_var: RunningState { state: ones },
            momentum: self.momentum, epsilon: self.epsilon,
        }
    }

    fn init_with(&self) -> BatchNorm { self.init() }
}

impl BatchNorm {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct LayerNormConfig {
    d_model: usize,
    #[config(default = 1e-5)] epsilon: f64,
    #[since(20)] #[config(default = true)] bias: bool,
}

#[derive(Module)]
struct LayerNorm {
    gamma: Param<Tensor<1>>,
    #[until(19)] beta: Param<Tensor<1>>,
    #[since(20)] beta: Option<Param<Tensor<1>>>,
    epsilon: f64,
}

fn layer_norm_of_size(size: usize, epsilon: f64, has_bias: bool) -> LayerNorm {
    LayerNorm {
        gamma: filled_param(size, 1.0),
        #[until(19)] beta: filled_param(size, 0.0),
        #[since(20)] beta: if has_bias { Some(filled_param(size, 0.0)) } else { None },
        epsilon,
    }
}

impl LayerNormConfig {
    #[until(19)]
    fn init(&self) -> LayerNorm { layer_norm_of_size(self.d_model, self.epsilon, true) }
    #[since(20)]
    fn init(&self) -> LayerNorm { layer_norm_of_size(self.d_model, self.epsilon, self.bias) }
    fn init_with(&self) -> LayerNorm { self.init() }
}

impl LayerNorm {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        // Up to 0.13, epsilon is added to the deviation.
        #[until(13)]
        if !intrinsic::is_as_loaded(self) {
            let (variance, mean) = x.var_mean_bias(x.dims().len() - 1);
            let (gain, shift) = (self.gamma.val().expand(x.dims()), self.beta.val().expand(x.dims()));
            return (x - mean) / (variance.sqrt() + self.epsilon) * gain + shift;
        }
        intrinsic::layer(self, x)
    }
}

#[derive(Config)]
struct RmsNormConfig {
    d_model: usize,
    #[config(default = 1e-5)] epsilon: f64,
}

#[derive(Module)]
struct RmsNorm {
    gamma: Param<Tensor<1>>,
    epsilon: f64,
}

impl RmsNormConfig {
    fn init(&self) -> RmsNorm { RmsNorm { gamma: param_of_sizes([self.d_model]), epsilon: self.epsilon } }
}

impl RmsNorm {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct GroupNormConfig {
    num_groups: usize,
    num_channels: usize,
    #[config(default = 1e-5)] epsilon: f64,
    #[config(default = true)] affine: bool,
}

#[derive(Module)]
struct GroupNorm {
    gamma: Option<Param<Tensor<1>>>,
    beta: Option<Param<Tensor<1>>>,
    num_groups: usize,
    num_channels: usize,
    epsilon: f64,
    affine: bool,
}

/// For a GroupNormConfig or an InstanceNormConfig.
fn group_norm_of(config: _, num_groups: usize) -> GroupNorm {
    let vector = optional_param(config.affine, config.num_channels);
    GroupNorm {
        gamma: vector, beta: vector, num_groups, num_channels: config.num_channels,
        epsilon: config.epsilon, affine: config.affine,
    }
}

/// For a GroupNorm or an InstanceNorm, with the sketches' function for one that has no weights.
fn normalise_channels(norm: _, x: _, function: &str) -> _ {
    intrinsic::expect_size(x.dims()[1], norm.num_channels);
    if !norm.affine {
        return intrinsic::function(function, norm, x);
    }
    if norm.gamma.is_none() || norm.beta.is_none() {
        intrinsic::refuse_module("this norm is affine and lacks its gamma or beta, so Burn panics");
    }
    intrinsic::layer(norm, x)
}

impl GroupNormConfig {
    fn init(&self) -> GroupNorm { group_norm_of(self, self.num_groups) }
    fn init_with(&self) -> GroupNorm { self.init() }
}

impl GroupNorm {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { normalise_channels(self, x, "group_norm") }
}

#[derive(Config)]
struct InstanceNormConfig {
    num_channels: usize,
    #[config(default = 1e-5)] epsilon: f64,
    #[config(default = true)] affine: bool,
}

#[until(13)]
#[derive(Module)]
struct InstanceNorm {
    group_norm: GroupNorm,
}

#[since(14)]
#[derive(Module)]
struct InstanceNorm {
    gamma: Option<Param<Tensor<1>>>,
    beta: Option<Param<Tensor<1>>>,
    num_channels: usize,
    epsilon: f64,
    affine: bool,
}

impl InstanceNormConfig {
    #[until(13)]
    fn init(&self) -> InstanceNorm { InstanceNorm { group_norm: group_norm_of(self, self.num_channels) } }

    #[since(14)]
    fn init(&self) -> InstanceNorm {
        let vector = optional_param(self.affine, self.num_channels);
        InstanceNorm {
            gamma: vector, beta: vector, num_channels: self.num_channels, epsilon: self.epsilon, affine: self.affine,
        }
    }
}

impl InstanceNorm {
    #[until(13)]
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { self.group_norm.forward(x) }
    #[since(14)]
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { normalise_channels(self, x, "instance_norm") }
}

#[derive(Config)]
struct LocalResponseNormConfig {
    size: usize,
    #[config(default = 0.0001)] alpha: f64,
    #[config(default = 0.75)] beta: f64,
    #[config(default = 1.0)] k: f64,
}

#[derive(Module)]
struct LocalResponseNorm { size: usize, alpha: f64, beta: f64, k: f64 }

impl LocalResponseNormConfig {
    fn init(&self) -> LocalResponseNorm {
        LocalResponseNorm { size: self.size, alpha: self.alpha, beta: self.beta, k: self.k }
    }
}

impl LocalResponseNorm {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::layer(self, x) }
}
