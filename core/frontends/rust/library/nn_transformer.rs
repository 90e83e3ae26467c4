// Transformers. They call their parts one by one, since code may replace any of those.

#[derive(Config)]
struct PositionWiseFeedForwardConfig {
    d_model: usize,
    d_ff: usize,
    #[config(default = 0.1)] dropout: f64,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(21)] #[config(default = "ActivationConfig::Gelu")] activation: ActivationConfig,
}

#[derive(Module)]
struct PositionWiseFeedForward {
    linear_inner: Linear,
    linear_outer: Linear,
    dropout: Dropout,
    #[until(20)] gelu: Gelu,
    #[since(21)] #[module(skip)] activation: Activation,
}

/// For its own config or a transformer's.
fn feed_forward_of(config: _) -> PositionWiseFeedForward {
    PositionWiseFeedForward {
        linear_inner: linear_layer(config.d_model, config.d_ff, true),
        linear_outer: linear_layer(config.d_ff, config.d_model, true),
        dropout: Dropout { prob: config.dropout },
        #[until(20)] gelu: Gelu,
        #[since(21)] activation: config.activation.init(),
    }
}

impl PositionWiseFeedForwardConfig {
    fn init(&self) -> PositionWiseFeedForward { feed_forward_of(self) }
    fn init_with(&self) -> PositionWiseFeedForward { self.init() }
}

impl PositionWiseFeedForward {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        #[until(20)]
        let inner = activation::gelu(self.linear_inner.forward(x));
        #[since(21)]
        let inner = self.activation.forward(self.linear_inner.forward(x));
        self.linear_outer.forward(inner)
    }
}

#[until(20)]
fn transformer_norm(config: _) -> LayerNorm { layer_norm_of_size(config.d_model, 1e-5, true) }
#[since(21)]
fn transformer_norm(config: _) -> LayerNorm { layer_norm_of_size(config.d_model, config.layer_norm_eps, true) }

/// One branch of a layer with its norm, which comes before it or after the sum.
fn residual_branch(x: Tensor<3>, norm_first: bool, before: LayerNorm, after: LayerNorm, branch: _) -> Tensor<3> {
    if !norm_first {
        return after.forward(x + branch(x));
    }
    let normalised = before.forward(x);
    // Up to 0.11, the norm is on the main path too.
    #[until(11)]
    let x = normalised;
    x + branch(normalised)
}

#[derive(Config)]
struct TransformerEncoderConfig {
    d_model: usize,
    d_ff: usize,
    n_heads: usize,
    n_layers: usize,
    #[config(default = 0.1)] dropout: f64,
    #[config(default = false)] norm_first: bool,
    #[since(11)] #[config(default = false)] quiet_softmax: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(21)] #[config(default = "ActivationConfig::Gelu")] activation: ActivationConfig,
    #[since(21)] #[config(default = 1e-5)] layer_norm_eps: f64,
}

#[derive(Module)]
struct TransformerEncoder {
    layers: Vec<TransformerEncoderLayer>,
    d_model: usize, d_ff: usize, n_heads: usize, n_layers: usize, dropout: f64, norm_first: bool,
    #[since(14)] quiet_softmax: bool,
}

impl TransformerEncoderConfig {
    fn init(&self) -> TransformerEncoder {
        TransformerEncoder {
            layers: vec![TransformerEncoderLayer::new(self); self.n_layers],
            d_model: self.d_model, d_ff: self.d_ff, n_heads: self.n_heads, n_layers: self.n_layers,
            dropout: self.dropout, norm_first: self.norm_first, #[since(14)] quiet_softmax: self.quiet_softmax,
        }
    }

    fn init_with(&self) -> TransformerEncoder { self.init() }
}

struct TransformerEncoderInput {
    tensor: Tensor<3>,
    mask_pad: Option<Tensor<2, Bool>>,
    mask_attn: Option<Tensor<3, Bool>>,
}

impl TransformerEncoderInput {
    fn new(tensor: Tensor<3>) -> Self { Self { tensor, mask_pad: None, mask_attn: None } }
    fn mask_pad(self, mask: Tensor<2, Bool>) -> Self { Self { mask_pad: Some(mask), ..self } }
    fn mask_attn(self, mask: Tensor<3, Bool>) -> Self { Self { mask_attn: Some(mask), ..self } }
}

#[derive(Module)]
struct TransformerEncoderLayer {
    mha: MultiHeadAttention,
    pwff: PositionWiseFeedForward,
    norm_1: LayerNorm,
    norm_2: LayerNorm,
    dropout: Dropout,
    norm_first: bool,
}

impl TransformerEncoderLayer {
    fn new(config: &TransformerEncoderConfig) -> Self {
        let norm = transformer_norm(config);
        Self {
            mha: attention_of(config, -1.0e4, [true; 4]), pwff: feed_forward_of(config), norm_1: norm, norm_2: norm,
            dropout: Dropout { prob: config.dropout }, norm_first: config.norm_first,
        }
    }

    fn forward(
        &self, x: Tensor<3>, mask_pad: Option<Tensor<2, Bool>>, mask_attn: Option<Tensor<3, Bool>>,
    ) -> Tensor<3> {
        let attend = |y| self.mha.forward(MhaInput { query: y, key: y, value: y, mask_pad, mask_attn }).context;
        let x = residual_branch(x, self.norm_first, self.norm_2, self.norm_1, attend);
        residual_branch(x, self.norm_first, self.norm_1, self.norm_2, |y| self.pwff.forward(y))
    }

    fn forward_autoregressive_inference(&self, x: _, mask_pad: _, mask_attn: _, cache: &mut MhaCache) -> Tensor<3> {
        cache.fill();
        self.forward(x, mask_pad, mask_attn)
    }
}

impl TransformerEncoder {
    fn forward(&self, input: TransformerEncoderInput) -> Tensor<3> {
        let mut x = input.tensor;
        for layer in self.layers {
            x = layer.forward(x, input.mask_pad, input.mask_attn);
        }
        x
    }

    fn new_autoregressive_cache(&self) -> MhaCache { MhaCache::empty() }

    fn forward_autoregressive_inference(&self, input: _, cache: &mut MhaCache) -> Tensor<3> {
        cache.fill();
        self.forward(input)
    }
}

#[derive(Config)]
struct TransformerDecoderConfig {
    d_model: usize,
    d_ff: usize,
    n_heads: usize,
    n_layers: usize,
    #[config(default = 0.1)] dropout: f64,
    #[config(default = false)] norm_first: bool,
    #[since(11)] #[config(default = false)] quiet_softmax: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(21)] #[config(default = "ActivationConfig::Gelu")] activation: ActivationConfig,
    #[since(21)] #[config(default = 1e-5)] layer_norm_eps: f64,
}

#[derive(Module)]
struct TransformerDecoder {
    layers: Vec<TransformerDecoderLayer>,
    d_model: usize, d_ff: usize, n_heads: usize, n_layers: usize, dropout: f64, norm_first: bool,
    #[since(14)] quiet_softmax: bool,
}

impl TransformerDecoderConfig {
    fn init(&self) -> TransformerDecoder {
        TransformerDecoder {
            layers: vec![TransformerDecoderLayer::new(self); self.n_layers],
            d_model: self.d_model, d_ff: self.d_ff, n_heads: self.n_heads, n_layers: self.n_layers,
            dropout: self.dropout, norm_first: self.norm_first, #[since(14)] quiet_softmax: self.quiet_softmax,
        }
    }

    fn init_with(&self) -> TransformerDecoder { self.init() }
}

struct TransformerDecoderInput {
    target: Tensor<3>,
    target_mask_pad: Option<Tensor<2, Bool>>,
    target_mask_attn: Option<Tensor<3, Bool>>,
    memory: Tensor<3>,
    memory_mask_pad: Option<Tensor<2, Bool>>,
    memory_mask_attn: Option<Tensor<3, Bool>>,
}

impl TransformerDecoderInput {
    fn new(target: Tensor<3>, memory: Tensor<3>) -> Self {
        Self {
            target, target_mask_pad: None, target_mask_attn: None, memory, memory_mask_pad: None, memory_mask_attn: None,
        }
    }

    fn target_mask_pad(self, mask: Tensor<2, Bool>) -> Self { Self { target_mask_pad: Some(mask), ..self } }
    fn target_mask_attn(self, mask: Tensor<3, Bool>) -> Self { Self { target_mask_attn: Some(mask), ..self } }
    fn memory_mask_pad(self, mask: Tensor<2, Bool>) -> Self { Self { memory_mask_pad: Some(mask), ..self } }
    fn memory_mask_attn(self, mask: Tensor<3, Bool>) -> Self { Self { memory_mask_attn: Some(mask), ..self } }
}

#[derive(Module)]
struct TransformerDecoderLayer {
    cross_attn: MultiHeadAttention,
    self_attn: MultiHeadAttention,
    pwff: PositionWiseFeedForward,
    norm_1: LayerNorm,
    norm_2: LayerNorm,
    norm_3: LayerNorm,
    dropout: Dropout,
    norm_first: bool,
}

impl TransformerDecoderLayer {
    fn new(config: &TransformerDecoderConfig) -> Self {
        let (attention, norm) = (attention_of(config, -1.0e4, [true; 4]), transformer_norm(config));
        Self {
            cross_attn: attention, self_attn: attention, pwff: feed_forward_of(config),
            norm_1: norm, norm_2: norm, norm_3: norm,
            dropout: Dropout { prob: config.dropout }, norm_first: config.norm_first,
        }
    }

    fn forward(&self, input: TransformerDecoderInput) -> TransformerDecoderInput {
        let to_itself = |y| {
            let (mask_pad, mask_attn) = (input.target_mask_pad, input.target_mask_attn);
            self.self_attn.forward(MhaInput { query: y, key: y, value: y, mask_pad, mask_attn }).context
        };
        let to_memory = |y| {
            let (key, mask_pad, mask_attn) = (input.memory, input.memory_mask_pad, input.memory_mask_attn);
            self.cross_attn.forward(MhaInput { query: y, key, value: key, mask_pad, mask_attn }).context
        };
        let x = residual_branch(input.target, self.norm_first, self.norm_3, self.norm_1, to_itself);
        let x = residual_branch(x, self.norm_first, self.norm_1, self.norm_2, to_memory);
        let target = residual_branch(x, self.norm_first, self.norm_2, self.norm_3, |y| self.pwff.forward(y));
        TransformerDecoderInput { target, ..input }
    }

    fn forward_autoregressive_inference(&self, input: _, cache: &mut MhaCache) -> TransformerDecoderInput {
        cache.fill();
        self.forward(input)
    }
}

impl TransformerDecoder {
    fn forward(&self, mut input: TransformerDecoderInput) -> Tensor<3> {
        for layer in self.layers {
            input = layer.forward(input);
        }
        input.target
    }

    fn new_autoregressive_cache(&self) -> MhaCache { MhaCache::empty() }

    fn forward_autoregressive_inference(&self, input: _, cache: &mut MhaCache) -> Tensor<3> {
        cache.fill();
        self.forward(input)
    }
}
