// The enums that hold any activation, or any norm.

#[derive(Config)]
enum ActivationConfig {
    #[since(22)] Identity,
    Gelu,
    #[since(21)] GeluApproximate,
    PRelu(PReluConfig),
    Relu,
    LeakyRelu(LeakyReluConfig),
    SwiGlu(SwiGluConfig),
    #[since(21)] Selu,
    Sigmoid,
    Tanh,
    HardSigmoid(HardSigmoidConfig),
    #[since(20)] HardSwish,
    #[since(20)] Softplus(SoftplusConfig),
    #[since(21)] Softsign,
    #[since(21)] Elu(EluConfig),
    #[since(21)] Celu(CeluConfig),
    #[since(21)] ThresholdedRelu(ThresholdedReluConfig),
    #[since(21)] HardShrink(HardShrinkConfig),
    #[since(21)] SoftShrink(SoftShrinkConfig),
    #[since(21)] Shrink(ShrinkConfig),
}

#[derive(Module)]
enum Activation {
    #[since(22)] Identity(Identity),
    Gelu(Gelu),
    PRelu(PRelu),
    Relu(Relu),
    LeakyRelu(LeakyRelu),
    SwiGlu(SwiGlu),
    #[since(21)] Selu(Selu),
    Sigmoid(Sigmoid),
    Tanh(Tanh),
    HardSigmoid(HardSigmoid),
    #[since(20)] HardSwish(HardSwish),
    #[since(20)] Softplus(Softplus),
    #[since(21)] Softsign(Softsign),
    #[since(21)] Elu(Elu),
    #[since(21)] Celu(Celu),
    #[since(21)] ThresholdedRelu(ThresholdedRelu),
    #[since(21)] HardShrink(HardShrink),
    #[since(21)] SoftShrink(SoftShrink),
    #[since(21)] Shrink(Shrink),
}

impl ActivationConfig {
    fn from(config: _) -> Self { intrinsic::variant_for("ActivationConfig", config) }

    fn init(&self) -> Activation {
        Activation::from(match self {
            #[since(22)] Self::Identity => Identity::new(),
            Self::Gelu => Gelu::new(),
            #[since(21)] Self::GeluApproximate => Gelu::new_approximate(),
            Self::Relu => Relu::new(),
            #[since(21)] Self::Selu => Selu::new(),
            Self::Sigmoid => Sigmoid::new(),
            Self::Tanh => Tanh::new(),
            #[since(20)] Self::HardSwish => HardSwish::new(),
            #[since(21)] Self::Softsign => Softsign::new(),
            _ => intrinsic::payload(self).init(),
        })
    }
}

impl Activation {
    fn from(module: _) -> Self { intrinsic::variant_for("Activation", module) }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::payload(self).forward(x) }
}

#[derive(Config)]
enum NormalizationConfig {
    #[since(22)] Identity,
    Batch(BatchNormConfig),
    Group(GroupNormConfig),
    Instance(InstanceNormConfig),
    Layer(LayerNormConfig),
    Rms(RmsNormConfig),
}

#[derive(Module)]
enum Normalization {
    #[since(22)] Identity(Identity),
    Batch(BatchNorm),
    Group(GroupNorm),
    Instance(InstanceNorm),
    Layer(LayerNorm),
    Rms(RmsNorm),
}

impl NormalizationConfig {
    fn from(config: _) -> Self { intrinsic::variant_for("NormalizationConfig", config) }

    fn init(&self) -> Normalization {
        Normalization::from(match self {
            #[since(22)] Self::Identity => Identity,
            _ => intrinsic::payload(self).init(),
        })
    }

    fn with_num_features(self, size: usize) -> Self {
        match self {
            Self::Batch(config) => Self::Batch(BatchNormConfig { num_features: size, ..config }),
            Self::Group(config) => Self::Group(GroupNormConfig { num_channels: size, ..config }),
            Self::Instance(config) => Self::Instance(InstanceNormConfig { num_channels: size, ..config }),
            Self::Layer(config) => Self::Layer(LayerNormConfig { d_model: size, ..config }),
            Self::Rms(config) => Self::Rms(RmsNormConfig { d_model: size, ..config }),
            _ => self,
        }
    }

    fn num_features(&self) -> usize {
        match self {
            Self::Batch(config) => config.num_features,
            Self::Group(config) | Self::Instance(config) => config.num_channels,
            Self::Layer(config) | Self::Rms(config) => config.d_model,
            _ => 0,
        }
    }
}

impl Normalization {
    fn from(module: _) -> Self { intrinsic::variant_for("Normalization", module) }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::payload(self).forward(x) }

    fn num_features(&self) -> usize {
        match self {
            Self::Group(norm) | Self::Instance(norm) => norm.num_channels,
            Self::Batch(norm) | Self::Layer(norm) | Self::Rms(norm) => norm.gamma.sizes[0],
            _ => 0,
        }
    }
}
