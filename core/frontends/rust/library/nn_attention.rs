// Attention, its masks, and the encodings of positions.

#[derive(Config)]
struct MultiHeadAttentionConfig {
    d_model: usize,
    n_heads: usize,
    #[config(default = 0.1)] dropout: f64,
    #[config(default = -1.0e4)] min_float: f64,
    #[since(11)] #[config(default = false)] quiet_softmax: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
    #[since(22)] #[config(default = true)] key_bias: bool,
    #[since(22)] #[config(default = true)] value_bias: bool,
    #[since(22)] #[config(default = true)] query_bias: bool,
    #[since(22)] #[config(default = true)] output_bias: bool,
}

#[derive(Module)]
struct MultiHeadAttention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    dropout: Dropout,
    activation: Gelu,
    #[since(14)] d_model: usize,
    n_heads: usize,
    d_k: usize,
    min_float: f64,
    #[since(11)] quiet_softmax: bool,
}

/// For the config of an attention or of a transformer. `biases` are those of the query, key, value and output.
fn attention_of(config: _, min_float: f64, biases: [bool; 4]) -> MultiHeadAttention {
    let width = config.d_model;
    MultiHeadAttention {
        query: linear_layer(width, width, biases[0]),
        key: linear_layer(width, width, biases[1]),
        value: linear_layer(width, width, biases[2]),
        output: linear_layer(width, width, biases[3]),
        dropout: Dropout { prob: config.dropout },
        activation: Gelu::new(),
        #[since(14)] d_model: width,
        n_heads: config.n_heads,
        d_k: width / config.n_heads,
        min_float,
        #[since(11)] quiet_softmax: config.quiet_softmax,
    }
}

impl MultiHeadAttentionConfig {
    #[until(21)]
    fn init(&self) -> MultiHeadAttention { attention_of(self, self.min_float, [true; 4]) }

    #[since(22)]
    fn init(&self) -> MultiHeadAttention {
        attention_of(self, self.min_float, [self.query_bias, self.key_bias, self.value_bias, self.output_bias])
    }

    fn init_with(&self) -> MultiHeadAttention { self.init() }
}

struct MhaInput {
    query: Tensor<3>,
    key: Tensor<3>,
    value: Tensor<3>,
    mask_pad: Option<Tensor<2, Bool>>,
    mask_attn: Option<Tensor<3, Bool>>,
}

impl MhaInput {
    fn new(query: Tensor<3>, key: Tensor<3>, value: Tensor<3>) -> Self {
        MhaInput { query, key, value, mask_pad: None, mask_attn: None }
    }

    fn self_attn(x: Tensor<3>) -> Self { Self::new(x, x, x) }
    fn mask_pad(self, mask: Tensor<2, Bool>) -> Self { MhaInput { mask_pad: Some(mask), ..self } }
    fn mask_attn(self, mask: Tensor<3, Bool>) -> Self { MhaInput { mask_attn: Some(mask), ..self } }
}

struct MhaOutput {
    weights: Tensor<4>,
    context: Tensor<3>,
}

impl MultiHeadAttention {
    fn forward(&self, input: MhaInput) -> MhaOutput {
        let others = [
            ("key", input.key), ("value", input.value), ("mask_pad", input.mask_pad), ("mask_attn", input.mask_attn),
        ];
        let results = intrinsic::layer(self, input.query, others);
        MhaOutput { context: results[0], weights: results[1] }
    }

    fn forward_cache(&self, input: MhaInput, cache: &mut MhaCache) -> MhaOutput {
        cache.fill();
        self.forward(input)
    }
}

/// While it is empty, a cache changes no result. That is as far as it is followed.
struct MhaCache {
    is_filled: bool,
}

type CrossAttentionCache = MhaCache;
type TransformerEncoderAutoregressiveCache = MhaCache;
type TransformerEncoderLayerAutoregressiveCache = MhaCache;
type TransformerDecoderAutoregressiveCache = MhaCache;
type TransformerDecoderLayerAutoregressiveCache = MhaCache;

impl MhaCache {
    fn empty() -> Self { MhaCache { is_filled: false } }
    fn new() -> Self { Self::empty() }
    fn default() -> Self { Self::empty() }
    fn autoregressive() -> Self { Self::empty() }
    fn autoregressive_cross_attention() -> Self { Self::empty() }

    fn fill(&mut self) {
        if self.is_filled {
            intrinsic::refuse_module("an attention cache is followed only through its first step");
        }
        self.is_filled = true;
    }
}

#[derive(Config)]
struct CrossAttentionConfig {
    d_model: usize,
    d_context: usize,
    n_heads: usize,
    n_heads_kv: usize,
    d_head: usize,
    #[config(default = 0.1)] dropout: f64,
    #[config(default = -1.0e4)] min_float: f64,
    #[config(default = false)] quiet_softmax: bool,
}

#[derive(Module)]
struct CrossAttention {
    query: Linear,
    key: Linear,
    value: Linear,
    output: Linear,
    dropout: Dropout,
    n_heads: usize,
    min_float: f64,
    quiet_softmax: bool,
}

impl CrossAttentionConfig {
    fn init(&self) -> CrossAttention {
        let shared = linear_layer(self.d_context, self.n_heads_kv * self.d_head, true);
        CrossAttention {
            query: linear_layer(self.d_model, self.n_heads * self.d_head, true),
            key: shared,
            value: shared,
            output: linear_layer(self.n_heads * self.d_head, self.d_model, true),
            dropout: Dropout { prob: self.dropout },
            n_heads: self.n_heads,
            min_float: self.min_float,
            quiet_softmax: self.quiet_softmax,
        }
    }
}

impl CrossAttention {
    fn forward(&self, query: Tensor<3>, context: Tensor<3>, mask: Option<Tensor<2, Bool>>) -> Tensor<3> {
        intrinsic::layer(self, query, [("context", context), ("mask_pad", mask)])
    }

    fn forward_cache(&self, query: Tensor<3>, context: Tensor<3>, mask: _, cache: &mut MhaCache) -> Tensor<3> {
        cache.fill();
        self.forward(query, context, mask)
    }
}

fn generate_autoregressive_mask(batch: usize, length: usize, device: _) -> Tensor<3, Bool> {
    let positions = Tensor::<1, Int>::arange(0..length as i64, device).unsqueeze_dim::<2>(0);
    intrinsic::function("autoregressive_mask", (), positions).expand([batch, length, length])
}

fn generate_sinusoids(length: usize, width: usize, max_timescale: usize) -> Tensor<2> {
    intrinsic::sinusoids(length, width, max_timescale).flatten(0, 1)
}

#[derive(Config)]
struct PositionalEncodingConfig {
    #[config(default = 5000)] max_sequence_size: usize,
    d_model: usize,
    #[config(default = 10000)] max_timescale: usize,
}

/// The forward pass computes only the positions that it needs, so it checks that nobody has replaced the table.
#[derive(Module)]
struct PositionalEncoding {
    sinusoids: _,
    max_sequence_size: usize,
    max_timescale: usize,
    built: _,
}

impl PositionalEncodingConfig {
    fn init(&self) -> PositionalEncoding {
        let sinusoids = intrinsic::sinusoids(self.max_sequence_size, self.d_model, self.max_timescale);
        PositionalEncoding {
            sinusoids, max_sequence_size: self.max_sequence_size, max_timescale: self.max_timescale,
            built: (sinusoids, self),
        }
    }
}

impl PositionalEncoding {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        let (table, config) = self.built;
        if !intrinsic::is_same_tensor(self.sinusoids, table) {
            return x + self.sinusoids.narrow(1, 0, x.dims()[1]);
        }
        intrinsic::expect_size(x.dims()[2], config.d_model);
        intrinsic::function("positional_encoding", config, x)
    }
}

#[derive(Config)]
struct RotaryEncodingConfig {
    max_sequence_length: usize,
    d_model: usize,
    #[config(default = 10000.0)] theta: f32,
}

#[derive(Module)]
struct RotaryEncoding {
    freq_complex: _,
    #[until(17)] max_sequence_length: usize,
    theta: _,
    start_offset: usize,
    /// The table as it was made, the config, and the rate of each pair of features.
    built: _,
}

/// The cosine and the sine for each position and feature.
fn rotary_table(rates: _, first: _, count: _) -> _ {
    let positions = Tensor::<1, Int>::arange(0..count as i64, &Device::default()).float() + first;
    let doubled = Tensor::stack::<2>(vec![rates, rates], 1).flatten::<1>(0, 1);
    let angles = positions.unsqueeze_dim::<2>(1) * doubled.unsqueeze_dim::<2>(0);
    Tensor::stack::<3>(vec![angles.cos(), angles.sin()], 2)
}

impl RotaryEncodingConfig {
    fn init(&self) -> RotaryEncoding { self.init_with_frequency_scaling(|rates| rates) }

    fn init_with_frequency_scaling(&self, scaling: _) -> RotaryEncoding {
        let pairs = Tensor::<1, Int>::arange(0..(self.d_model / 2) as i64, &Device::default()).float();
        let rates = scaling((pairs * 2.0 / self.d_model as f32 * self.theta.ln()).exp().recip());
        let freq_complex = rotary_table(rates, 0, self.max_sequence_length);
        RotaryEncoding {
            freq_complex,
            #[until(17)] max_sequence_length: self.max_sequence_length,
            #[until(17)] theta: self.theta,
            #[since(18)] theta: rates,
            start_offset: 0,
            built: (freq_complex, self, rates),
        }
    }
}

impl RotaryEncoding {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { self.apply(x, 0) }

    fn apply<const D: usize>(&self, x: Tensor<D>, start: usize) -> Tensor<D> {
        let (table, config, rates) = self.built;
        let sizes = x.dims();
        let (length, width) = (sizes[sizes.len() - 2], sizes[sizes.len() - 1]);
        intrinsic::expect_size(width, config.d_model);
        let turns = if intrinsic::is_same_tensor(self.freq_complex, table) {
            rotary_table(rates, self.start_offset + start, length)
        } else {
            self.freq_complex.narrow(0, start, length)
        };
        let turns = turns.reshape([1, length, config.d_model / 2, 4]);
        let pairs = x.reshape([-1, length as i64, (config.d_model / 2) as i64, 2]);
        let (a, b) = (pairs.narrow(3, 0, 1), pairs.narrow(3, 1, 1));
        let part = |index| turns.narrow(3, index, 1);
        Tensor::cat(vec![a * part(0) - b * part(1), b * part(2) + a * part(3)], 3).reshape(sizes)
    }

    fn shift(&mut self, start: usize) {
        let (table, config, rates) = self.built;
        if !intrinsic::is_same_tensor(self.freq_complex, table) || !intrinsic::is_same_tensor(self.theta, rates) {
            intrinsic::refuse_module("shifting a RotaryEncoding whose fields were replaced is not followed");
        }
        self.freq_complex = rotary_table(rates, start, config.max_sequence_length);
        self.built = (self.freq_complex, config, rates);
        self.start_offset = start;
    }

    fn reset(&mut self) { self.shift(0) }
}
