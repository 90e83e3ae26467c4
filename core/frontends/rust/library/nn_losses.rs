// The common losses, and the outputs that burn-train's steps give.

#[derive(Config)]
enum Reduction { Mean, Sum, #[since(21)] BatchMean, Auto }

fn reduced_loss(losses: _, reduction: Reduction) -> Tensor<1> {
    match reduction {
        Reduction::Mean | Reduction::Auto => losses.mean(),
        Reduction::Sum => losses.sum(),
        _ => intrinsic::refuse_module("Burn panics at this loss with BatchMean"),
    }
}

fn class_weights(weights: _) -> Option<Tensor<1>> {
    weights.map(|values| Tensor::<1>::from_floats(values, &Device::default()))
}

#[derive(Config)]
struct CrossEntropyLossConfig {
    pad_tokens: Option<Vec<usize>>,
    weights: Option<Vec<f32>>,
    smoothing: Option<f32>,
    #[config(default = true)] logits: bool,
}

#[derive(Module)]
struct CrossEntropyLoss {
    pad_tokens: Option<Vec<usize>>,
    weights: Option<Tensor<1>>,
    smoothing: Option<f32>,
    logits: bool,
}

impl CrossEntropyLossConfig {
    fn init(&self) -> CrossEntropyLoss {
        CrossEntropyLoss {
            pad_tokens: self.pad_tokens, weights: class_weights(self.weights), smoothing: self.smoothing,
            logits: self.logits,
        }
    }
}

/// The square root of the least normal f32.
const LEAST_PROBABILITY: f64 = 1.0842021724855044e-19;

impl CrossEntropyLoss {
    fn new(pad: Option<usize>) -> Self {
        CrossEntropyLoss { pad_tokens: pad.map(|token| vec![token]), weights: None, smoothing: None, logits: true }
    }

    fn default() -> Self { Self::new(None) }

    fn log_probabilities(&self, scores: Tensor<2>) -> Tensor<2> {
        if self.logits {
            return activation::log_softmax(scores, 1);
        }
        #[until(20)]
        if self.smoothing.is_none() {
            return activation::log_softmax(scores, 1);
        }
        #[until(21)]
        if self.smoothing.is_some() {
            return scores.log();
        }
        scores.clamp_min(LEAST_PROBABILITY).log()
    }

    fn forward(&self, scores: Tensor<2>, targets: Tensor<1, Int>) -> Tensor<1> {
        intrinsic::expect_size(targets.dims()[0], scores.dims()[0]);
        let mut terms = self.log_probabilities(scores);
        let mut shares = targets.float().ones_like();
        if let Some(weights) = self.weights {
            terms = terms * weights.unsqueeze_dim::<2>(0);
            shares = weights.gather(0, targets);
        }
        let mut rows = terms.gather(1, targets.unsqueeze_dim::<2>(1));
        if let Some(alpha) = self.smoothing {
            rows = rows * (1.0 - alpha) + terms.mean_dim(1) * alpha;
        }
        let mut rows = rows.flatten::<1>(0, 1);
        for token in self.pad_tokens.unwrap_or(vec![]) {
            let is_padding = targets.equal_elem(token as i64);
            rows = rows.mask_fill(is_padding, 0.0);
            // Up to 0.21, padding counts in the mean.
            #[since(22)]
            { shares = shares.mask_fill(is_padding, 0.0); }
        }
        -rows.sum() / shares.sum()
    }
}

#[derive(Config)]
struct BinaryCrossEntropyLossConfig {
    weights: Option<Vec<f32>>,
    smoothing: Option<f32>,
    #[until(12)] #[config(default = true)] logits: bool,
    #[since(13)] #[config(default = false)] logits: bool,
}

#[derive(Module)]
struct BinaryCrossEntropyLoss {
    weights: Option<Tensor<1>>,
    smoothing: Option<f32>,
    logits: bool,
}

impl BinaryCrossEntropyLossConfig {
    fn init(&self) -> BinaryCrossEntropyLoss {
        BinaryCrossEntropyLoss { weights: class_weights(self.weights), smoothing: self.smoothing, logits: self.logits }
    }
}

impl BinaryCrossEntropyLoss {
    fn default() -> Self { BinaryCrossEntropyLoss { weights: None, smoothing: None, logits: true } }

    fn forward<const D: usize>(&self, scores: Tensor<D>, targets: Tensor<D, Int>) -> Tensor<1> {
        let sizes = scores.dims();
        let mut wanted = targets.float();
        if let Some(alpha) = self.smoothing {
            let classes = if sizes.len() > 1 { intrinsic::fixed_size(sizes[sizes.len() - 1]) } else { 2 };
            wanted = wanted * (1.0 - alpha) + alpha / classes as f32;
        }
        let losses = if self.logits {
            (-wanted + 1.0) * scores - activation::log_sigmoid(scores)
        } else {
            let (yes, no) = (scores.log(), (-scores).log1p());
            #[since(17)]
            let (yes, no) = (yes.clamp_min(-100.0), no.clamp_min(-100.0));
            (wanted - 1.0) * no - wanted * yes
        };
        let Some(weights) = self.weights else { return losses.mean() };
        let weights = if sizes.len() > 1 { weights.expand(sizes) } else { weights.gather(0, targets) };
        #[until(12)]
        return (losses * weights).sum() / weights.sum();
        (losses * weights).mean()
    }
}

type MSELoss = MseLoss;

#[derive(Module, Default)]
struct MseLoss;

impl MseLoss {
    fn new() -> Self { MseLoss }

    fn forward<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>, reduction: Reduction) -> Tensor<1> {
        reduced_loss(self.forward_no_reduction(found, wanted), reduction)
    }

    fn forward_no_reduction<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>) -> Tensor<D> {
        let error = found - wanted;
        error * error
    }
}

#[derive(Config)]
struct HuberLossConfig { delta: f32 }
#[derive(Module)]
struct HuberLoss { delta: f32, lin_bias: f32 }

impl HuberLossConfig {
    fn init(&self) -> HuberLoss { HuberLoss { delta: self.delta, lin_bias: 0.5 * self.delta * self.delta } }
}

impl HuberLoss {
    fn forward<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>, reduction: Reduction) -> Tensor<1> {
        reduced_loss(self.forward_no_reduction(found, wanted), reduction)
    }

    fn forward_no_reduction<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>) -> Tensor<D> {
        self.forward_residuals(wanted - found)
    }

    fn forward_residuals<const D: usize>(&self, error: Tensor<D>) -> Tensor<D> {
        let size = error.abs();
        (error * error * 0.5).mask_where(size.greater_elem(self.delta), size * self.delta - self.lin_bias)
    }
}

#[derive(Config)]
struct SmoothL1LossConfig { #[config(default = 1.0)] beta: f32 }
#[derive(Module)]
struct SmoothL1Loss { beta: f32 }

impl SmoothL1LossConfig {
    fn init(&self) -> SmoothL1Loss { SmoothL1Loss { beta: self.beta } }
}

impl SmoothL1Loss {
    fn forward<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>) -> Tensor<D> {
        let size = (found - wanted).abs();
        (size - 0.5 * self.beta).mask_where(size.lower_elem(self.beta), size * size * 0.5 / self.beta)
    }

    fn forward_with_reduction(&self, found: _, wanted: _, reduction: Reduction) -> Tensor<1> {
        reduced_loss(self.forward(found, wanted), reduction)
    }
}

#[derive(Config)]
struct LpLossConfig { p: f64 }
#[derive(Module)]
struct LpLoss { p: f64 }

impl LpLossConfig {
    fn init(&self) -> LpLoss { LpLoss { p: self.p } }
    fn l1() -> LpLoss { LpLoss { p: 1.0 } }
    fn l2() -> LpLoss { LpLoss { p: 2.0 } }
}

impl LpLoss {
    fn forward<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>, reduction: Reduction) -> Tensor<1> {
        reduced_loss(self.forward_no_reduction(found, wanted), reduction)
    }

    fn forward_no_reduction<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>) -> Tensor<D> {
        (found - wanted).abs().powf_scalar(self.p)
    }
}

#[derive(Config)]
struct KLDivLossConfig { #[config(default = false)] log_target: bool }
#[derive(Module)]
struct KLDivLoss { log_target: bool }

impl KLDivLossConfig {
    fn init(&self) -> KLDivLoss { KLDivLoss { log_target: self.log_target } }
}

impl KLDivLoss {
    fn forward<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>, reduction: Reduction) -> Tensor<1> {
        let losses = self.forward_no_reduction(found, wanted);
        match reduction {
            Reduction::Mean | Reduction::Sum => reduced_loss(losses, reduction),
            _ => losses.mean_dim(0).sum(),
        }
    }

    fn forward_no_reduction<const D: usize>(&self, found: Tensor<D>, wanted: Tensor<D>) -> Tensor<D> {
        if self.log_target {
            return wanted.exp() * (wanted - found);
        }
        wanted * (wanted.clamp(f32::MIN_POSITIVE, 1.0).log() - found)
    }
}

struct ClassificationOutput { loss: Tensor<1>, output: Tensor<2>, targets: Tensor<1, Int> }

impl ClassificationOutput {
    fn new(loss: Tensor<1>, output: Tensor<2>, targets: Tensor<1, Int>) -> Self { Self { loss, output, targets } }
}

struct MultiLabelClassificationOutput { loss: Tensor<1>, output: Tensor<2>, targets: Tensor<2, Int> }

impl MultiLabelClassificationOutput {
    fn new(loss: Tensor<1>, output: Tensor<2>, targets: Tensor<2, Int>) -> Self { Self { loss, output, targets } }
}

struct RegressionOutput { loss: Tensor<1>, output: Tensor<2>, targets: Tensor<2> }

impl RegressionOutput {
    fn new(loss: Tensor<1>, output: Tensor<2>, targets: Tensor<2>) -> Self { Self { loss, output, targets } }
}

struct SequenceOutput {
    loss: Tensor<1>, logits: Tensor<3>, predictions: Option<Tensor<2, Int>>, targets: Tensor<2, Int>,
}

impl SequenceOutput {
    fn new(loss: Tensor<1>, logits: Tensor<3>, predictions: Option<Tensor<2, Int>>, targets: Tensor<2, Int>) -> Self {
        Self { loss, logits, predictions, targets }
    }
}
