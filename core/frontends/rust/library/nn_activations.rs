// Activations as modules.

type ReLU = Relu;
type GELU = Gelu;

#[derive(Module, Default)]
struct Identity;
impl Identity {
    fn new() -> Self { Identity }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { x }
}

#[derive(Module, Default)]
struct Relu;
impl Relu {
    fn new() -> Self { Relu }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::relu(x) }
}

#[derive(Module, Default)]
struct Relu6;
impl Relu6 {
    fn new() -> Self { Relu6 }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::relu6(x) }
}

#[derive(Module, Default)]
struct Sigmoid;
impl Sigmoid {
    fn new() -> Self { Sigmoid }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::sigmoid(x) }
}

#[derive(Module, Default)]
struct LogSigmoid;
impl LogSigmoid {
    fn new() -> Self { LogSigmoid }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::log_sigmoid(x) }
}

#[derive(Module, Default)]
struct Tanh;
impl Tanh {
    fn new() -> Self { Tanh }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::tanh(x) }
}

#[derive(Module, Default)]
struct Tanhshrink;
impl Tanhshrink {
    fn new() -> Self { Tanhshrink }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::tanhshrink(x) }
}

#[derive(Module, Default)]
struct SiLU;
impl SiLU {
    fn new() -> Self { SiLU }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::silu(x) }
}

#[derive(Module, Default)]
struct Mish;
impl Mish {
    fn new() -> Self { Mish }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::mish(x) }
}

#[derive(Module, Default)]
struct Selu;
impl Selu {
    fn new() -> Self { Selu }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::selu(x) }
}

#[derive(Module, Default)]
struct HardSwish;
impl HardSwish {
    fn new() -> Self { HardSwish }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::hard_swish(x) }
}

#[derive(Module, Default)]
struct Softsign;
impl Softsign {
    fn new() -> Self { Softsign }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::softsign(x) }
}

#[until(20)]
#[derive(Module, Default)]
struct Gelu;
#[since(21)]
#[derive(Module, Default)]
struct Gelu { approximate: bool }
impl Gelu {
    fn new() -> Self { Gelu { #[since(21)] approximate: false } }
    #[since(21)]
    fn new_approximate() -> Self { Gelu { approximate: true } }

    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        #[since(21)]
        if self.approximate {
            return activation::gelu_approximate(x);
        }
        activation::gelu(x)
    }
}

#[derive(Module, Default)]
struct GLU { dim: isize }
impl GLU {
    fn new(dim: _) -> Self { GLU { dim } }
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::glu(x, self.dim) }
}

#[derive(Config)]
struct LeakyReluConfig { #[config(default = 0.01)] negative_slope: f64 }
#[derive(Module)]
struct LeakyRelu { negative_slope: f64 }
impl LeakyReluConfig {
    fn init(&self) -> LeakyRelu { LeakyRelu { negative_slope: self.negative_slope } }
}
impl LeakyRelu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::leaky_relu(x, self.negative_slope) }
}

#[derive(Config)]
struct EluConfig { #[config(default = 1.0)] alpha: f64 }
#[derive(Module)]
struct Elu { alpha: f64 }
impl EluConfig {
    fn init(&self) -> Elu { Elu { alpha: self.alpha } }
}
impl Elu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::elu(x, self.alpha) }
}

#[derive(Config)]
struct CeluConfig { #[config(default = 1.0)] alpha: f64 }
#[derive(Module)]
struct Celu { alpha: f64 }
impl CeluConfig {
    fn init(&self) -> Celu { Celu { alpha: self.alpha } }
}
impl Celu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::celu(x, self.alpha) }
}

#[derive(Config)]
struct ThresholdedReluConfig { #[config(default = 1.0)] alpha: f64 }
#[derive(Module)]
struct ThresholdedRelu { alpha: f64 }
impl ThresholdedReluConfig {
    fn init(&self) -> ThresholdedRelu { ThresholdedRelu { alpha: self.alpha } }
}
impl ThresholdedRelu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::thresholded_relu(x, self.alpha) }
}

#[derive(Config)]
struct HardSigmoidConfig { #[config(default = 0.2)] alpha: f64, #[config(default = 0.5)] beta: f64 }
#[derive(Module)]
struct HardSigmoid { alpha: f64, beta: f64 }
impl HardSigmoidConfig {
    fn init(&self) -> HardSigmoid { HardSigmoid { alpha: self.alpha, beta: self.beta } }
}
impl HardSigmoid {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::hard_sigmoid(x, self.alpha, self.beta) }
}

#[derive(Config)]
struct HardShrinkConfig { #[config(default = 0.5)] lambda: f64 }
#[derive(Module)]
struct HardShrink { lambda: f64 }
impl HardShrinkConfig {
    fn init(&self) -> HardShrink { HardShrink { lambda: self.lambda } }
}
impl HardShrink {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::hard_shrink(x, self.lambda) }
}

#[derive(Config)]
struct SoftShrinkConfig { #[config(default = 0.5)] lambda: f64 }
#[derive(Module)]
struct SoftShrink { lambda: f64 }
impl SoftShrinkConfig {
    fn init(&self) -> SoftShrink { SoftShrink { lambda: self.lambda } }
}
impl SoftShrink {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::soft_shrink(x, self.lambda) }
}

#[derive(Config)]
struct ShrinkConfig { #[config(default = 0.5)] lambda: f64, #[config(default = 0.5)] bias: f64 }
#[derive(Module)]
struct Shrink { lambda: f64, bias: f64 }
impl ShrinkConfig {
    fn init(&self) -> Shrink { Shrink { lambda: self.lambda, bias: self.bias } }
}
impl Shrink {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::shrink(x, self.lambda, self.bias) }
}

#[derive(Config)]
struct HardtanhConfig { #[config(default = -1.0)] min_val: f64, #[config(default = 1.0)] max_val: f64 }
#[derive(Module)]
struct Hardtanh { min_val: f64, max_val: f64 }
impl HardtanhConfig {
    fn init(&self) -> Hardtanh { Hardtanh { min_val: self.min_val, max_val: self.max_val } }
}
impl Hardtanh {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { x.clamp(self.min_val, self.max_val) }
}

#[derive(Config)]
struct ThresholdConfig { threshold: f64, value: f64 }
#[derive(Module)]
struct Threshold { threshold: f64, value: f64 }
impl ThresholdConfig {
    fn init(&self) -> Threshold { Threshold { threshold: self.threshold, value: self.value } }
}
impl Threshold {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        activation::threshold(x, self.threshold, self.value)
    }
}

#[derive(Config)]
struct RReluConfig { #[config(default = 0.125)] lower: f64, #[config(default = "1.0 / 3.0")] upper: f64 }
#[derive(Module)]
struct RRelu { lower: f64, upper: f64 }
impl RReluConfig {
    fn init(&self) -> RRelu { RRelu { lower: self.lower, upper: self.upper } }
}
impl RRelu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        activation::leaky_relu(x, (self.lower + self.upper) / 2.0)
    }
}

#[derive(Config)]
struct SoftplusConfig { #[config(default = 1.0)] beta: f64, #[since(22)] #[config(default = 20.0)] threshold: f64 }
#[derive(Module)]
struct Softplus { beta: f64, #[since(22)] threshold: f64 }
impl SoftplusConfig {
    fn init(&self) -> Softplus { Softplus { beta: self.beta, #[since(22)] threshold: self.threshold } }
}
impl Softplus {
    #[until(21)]
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { activation::softplus(x, self.beta) }
    #[since(22)]
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> {
        activation::softplus_with_threshold(x, self.beta, self.threshold)
    }
}

#[derive(Config)]
struct PReluConfig { #[config(default = 1)] num_parameters: usize, #[config(default = 0.25)] alpha: f64 }
#[derive(Module)]
struct PRelu { alpha: Param<Tensor<1>>, #[since(14)] alpha_value: f64 }
impl PReluConfig {
    fn init(&self) -> PRelu {
        PRelu { alpha: filled_param(self.num_parameters, self.alpha), #[since(14)] alpha_value: self.alpha }
    }
}
impl PRelu {
    fn forward<const D: usize>(&self, x: Tensor<D>) -> Tensor<D> { intrinsic::layer(self, x) }
}
