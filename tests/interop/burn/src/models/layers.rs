//! The modules that the other models leave out, and layers that code builds or changes by itself.

use burn::module::{Param, RunningState};
use burn::nn::attention::generate_autoregressive_mask;
use burn::nn::conv::{Conv1d, Conv1dConfig};
use burn::nn::loss::*;
use burn::nn::transformer::*;
use burn::nn::*;
use burn::prelude::*;

type Named<B> = Vec<(&'static str, Tensor<B, 1>)>;

fn flat<B: Backend, const D: usize>(tensor: Tensor<B, D>) -> Tensor<B, 1> {
    tensor.reshape([-1])
}

#[derive(Module, Debug)]
pub struct Layers<B: Backend> {
    embedding: Embedding<B>,
    tied: Linear<B>,
    by_hand: Linear<B>,
    conv: Conv1d<B>,
    shift: Param<Tensor<B, 2>>,
    mean: RunningState<Tensor<B, 1>>,
    groups: GroupNorm<B>,
    instances: InstanceNorm<B>,
    lstm: Lstm<B>,
    encoder: TransformerEncoder<B>,
    decoder: TransformerDecoder<B>,
    positions: PositionalEncoding<B>,
    rotary: RotaryEncoding<B>,
}

impl<B: Backend> Layers<B> {
    pub fn new(device: &Device<B>) -> Self {
        let embedding = EmbeddingConfig::new(5, 6).init(device);
        let mut tied = LinearConfig::new(1, 1).with_bias(false).init(device);
        tied.weight = Param::from_tensor(embedding.weight.val().transpose().detach());
        #[allow(unused_mut)]
        let mut encoder = TransformerEncoderConfig::new(6, 8, 2, 2).with_norm_first(true).init(device);
        #[cfg(since_0_20)]
        {
            encoder.layers[1].norm_1 = LayerNormConfig::new(6).with_epsilon(0.5).with_bias(false).init(device);
        }
        Self {
            embedding,
            tied,
            by_hand: Linear { weight: Initializer::Zeros.init([6, 2], device), bias: None },
            conv: Conv1dConfig::new(4, 2, 3).with_padding(PaddingConfig1d::Same).with_dilation(2).init(device),
            shift: Param::from_tensor(Tensor::zeros([6, 1], device)).map(|tensor| tensor.transpose()),
            mean: RunningState::new(Tensor::zeros([6], device)),
            groups: GroupNormConfig::new(2, 4).with_affine(false).init(device),
            instances: InstanceNormConfig::new(4).with_affine(false).init(device),
            lstm: LstmConfig::new(6, 3, true).init(device),
            encoder,
            decoder: TransformerDecoderConfig::new(6, 8, 3, 1).with_quiet_softmax(true).init(device),
            positions: PositionalEncodingConfig::new(6).with_max_sequence_size(9).with_max_timescale(20).init(device),
            rotary: RotaryEncodingConfig::new(9, 6).with_theta(30.0).init(device),
        }
    }

    /// The input has the shape [2, 4, 6].
    pub fn forward(&self, input: Tensor<B, 3>) -> Named<B> {
        [self.changed(&input), self.sequences(&input), losses(&input), newer(&input)].concat()
    }

    fn changed(&self, input: &Tensor<B, 3>) -> Named<B> {
        let x = || input.clone();
        let head = Linear { weight: self.embedding.weight.clone().map(|table| table.transpose()), bias: None };
        let mut swapped = self.by_hand.clone();
        swapped.weight = self.tied.weight.clone();
        let mut conv = self.conv.clone();
        conv.weight = conv.weight.map(|weight| weight.tanh());
        #[allow(unused_mut)]
        let mut norm = LayerNormConfig::new(6).with_epsilon(0.3).init(&input.device());
        #[cfg(since_0_14)]
        {
            norm.gamma = Param::from_tensor(self.mean.value().detach());
        }
        vec![
            ("tied", flat(self.tied.forward(x()))),
            ("head", flat(head.forward(x()))),
            ("by_hand", flat(self.by_hand.forward(x()))),
            ("swapped", flat(swapped.forward(x()))),
            ("conv", flat(self.conv.forward(x()))),
            ("changed_conv", flat(conv.forward(x()))),
            ("changed_norm", flat(norm.forward(x()))),
            ("shift", flat(self.shift.val() * self.shift.dims()[1] as f32 - self.mean.value().unsqueeze())),
            ("count", flat(x() * self.num_params() as f32)),
            ("groups", flat(self.groups.forward(x()))),
            ("instances", flat(self.instances.forward(x()))),
        ]
    }

    fn sequences(&self, input: &Tensor<B, 3>) -> Named<B> {
        let x = || input.clone();
        let [batch, length, _] = input.dims();
        let start = |from| x().slice([0..batch, 0..1, from..from + 3]).reshape([batch, 3]);
        #[cfg(not(since_0_14))]
        let (cells, states) = self.lstm.forward(x(), Some((start(0), start(3))));
        #[cfg(since_0_14)]
        let (states, LstmState { cell: cells, .. }) = self.lstm.forward(x(), Some(LstmState::new(start(0), start(3))));
        let causal = generate_autoregressive_mask(batch, length, &input.device());
        let encoding = TransformerEncoderInput::new(x()).mask_attn(causal);
        let mut cache = self.encoder.new_autoregressive_cache();
        vec![
            ("lstm", flat(states)),
            ("lstm_cells", flat(cells)),
            ("encoder", flat(self.encoder.forward_autoregressive_inference(encoding, &mut cache))),
            ("decoder", flat(self.decoder.forward(TransformerDecoderInput::new(x(), -x())))),
            ("positions", flat(self.positions.forward(x()))),
            ("sinusoids", flat(generate_sinusoids::<B>(5, 4, 100, &input.device()))),
            ("rotary", flat(self.rotary.forward(x().reshape([1, batch, length, 6])))),
        ]
    }
}

fn losses<B: Backend>(input: &Tensor<B, 3>) -> Named<B> {
    let device = &input.device();
    let scores = || input.clone().reshape([8, 6]) * 3.0;
    let shares = || burn::tensor::activation::softmax(scores(), 1);
    let classes = || Tensor::<B, 1, Int>::from_ints([0, 5, 2, 2, 1, 0, 4, 3], device);
    let labels = || scores().sin().greater_elem(0.2).int();
    let weights = || Some(vec![1.0, 2.0, 0.5, 1.5, 3.0, 1.0]);
    let entropy = |config: CrossEntropyLossConfig, scores| config.init(device).forward(scores, classes());
    let plain = CrossEntropyLossConfig::new;
    let binary = BinaryCrossEntropyLossConfig::new;
    #[cfg(not(since_0_14))]
    let huber = HuberLossConfig::new(0.7).init(device);
    #[cfg(since_0_14)]
    let huber = HuberLossConfig::new(0.7).init();
    vec![
        ("entropy", entropy(plain(), scores())),
        ("entropy_padded", entropy(plain().with_pad_tokens(Some(vec![0, 4])), scores())),
        ("entropy_weighted", entropy(plain().with_weights(weights()).with_pad_tokens(Some(vec![2])), scores())),
        ("entropy_smoothed", entropy(plain().with_weights(weights()).with_smoothing(Some(0.2)), scores())),
        ("entropy_of_shares", entropy(plain().with_logits(false), shares())),
        ("smoothed_shares", entropy(plain().with_logits(false).with_smoothing(Some(0.2)), shares())),
        ("binary", binary().with_weights(weights()).init(device).forward(shares(), labels())),
        (
            "binary_logits",
            binary().with_logits(true).with_smoothing(Some(0.1)).init(device).forward(scores(), labels()),
        ),
        ("mse", MseLoss::new().forward(scores(), shares(), Reduction::Sum)),
        ("huber", huber.forward(scores(), shares(), Reduction::Mean)),
    ]
}

/// The modules of later releases that have no weights to load.
fn newer<B: Backend>(input: &Tensor<B, 3>) -> Named<B> {
    let x = || input.clone() * 4.0;
    #[allow(unused_mut)]
    let mut outputs = vec![("leaky_relu", flat(LeakyReluConfig::new().with_negative_slope(0.3).init().forward(x())))];
    #[cfg(since_0_16)]
    {
        let rotary = RotaryEncodingConfig::new(9, 6).init_with_frequency_scaling(|rates| rates * 0.5, &input.device());
        outputs.push(("scaled_rotary", flat(rotary.apply(x().unsqueeze::<4>(), 3))));
    }
    #[cfg(since_0_18)]
    {
        let mut rotary = RotaryEncodingConfig::new(9, 6).init(&input.device());
        rotary.shift(4);
        outputs.push(("shifted_rotary", flat(rotary.apply(x().unsqueeze::<4>(), 1))));
    }
    #[cfg(since_0_20)]
    {
        use burn::nn::activation::{ActivationConfig, GLU};
        use burn::nn::norm::NormalizationConfig;
        let configs =
            [HardSigmoidConfig::new().with_beta(0.3).into(), ActivationConfig::Gelu, ActivationConfig::HardSwish];
        let results = configs.map(|config| config.init(&input.device()).forward(x()));
        outputs.push(("activations", flat(Tensor::cat(results.into(), 0))));
        let norm = NormalizationConfig::from(GroupNormConfig::new(2, 0).with_affine(false)).with_num_features(4);
        outputs.push(("normalization", flat(norm.init(&input.device()).forward(x()))));
        outputs.push(("glu", flat(GLU::new(2).forward(x()))));
    }
    #[cfg(since_0_21)]
    {
        let shares = || burn::tensor::activation::softmax(x(), 2);
        outputs.push(("smooth_l1", flat(SmoothL1LossConfig::new().with_beta(2.0).init().forward(x(), shares()))));
        outputs.push(("lp", LpLossConfig::new(3.0).init().forward(x(), shares(), Reduction::Mean)));
        outputs.push(("divergence", KLDivLossConfig::new().init().forward(x(), shares(), Reduction::BatchMean)));
        outputs.push(("shrink", flat(ShrinkConfig::new().with_lambda(1.0).init().forward(x()))));
    }
    #[cfg(since_0_22)]
    {
        use burn::nn::activation::*;
        let image = || x().reshape([1, 4, 2, 6]);
        let rows = || x().reshape([8, 6]);
        let results = vec![
            Relu6::new().forward(x() * 2.0),
            Tanhshrink::new().forward(x()),
            HardtanhConfig::new().init().forward(x()),
            ThresholdConfig::new(0.5, 7.0).init().forward(x()),
            RReluConfig::new().init().forward(x()),
            SoftplusConfig::new().with_threshold(1.0).init().forward(x()),
        ];
        outputs.push(("newest_activations", flat(Tensor::cat(results, 0))));
        outputs.push(("shuffled", flat(PixelShuffleConfig::new(2).init().forward(image()))));
        outputs.push(("unshuffled", flat(PixelUnshuffleConfig::new(2).init().forward(image()))));
        outputs.push(("cosine", CosineSimilarityConfig::new().init().forward(rows(), rows().cos())));
        outputs.push(("distance", PairwiseDistanceConfig::new().init().forward(rows(), rows().cos())));
    }
    outputs
}
