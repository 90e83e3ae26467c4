// Recurrent modules.

#[derive(Module)]
struct GateController {
    input_transform: Linear,
    hidden_transform: Linear,
}

fn gate_of(config: _) -> GateController { GateController::new(config.d_input, config.d_hidden, config.bias) }

impl GateController {
    fn new(inputs: usize, outputs: usize, has_bias: bool) -> Self {
        GateController {
            input_transform: linear_layer(inputs, outputs, has_bias),
            hidden_transform: linear_layer(outputs, outputs, has_bias),
        }
    }

    fn gate_product<const D: usize>(&self, x: Tensor<D>, hidden: Tensor<D>) -> Tensor<D> {
        self.input_transform.forward(x) + self.hidden_transform.forward(hidden)
    }
}

/// Runs both cells of a bidirectional module from their halves of `state`, a list of tensors that may be empty. Gives
/// the outputs side by side, and then each part of the last states, stacked.
fn both_directions(module: _, x: Tensor<3>, state: _, batch_first: bool) -> Vec<_> {
    if intrinsic::has_own_order(module.forward) {
        intrinsic::refuse_module("a bidirectional module whose forward cell has an order of its own is not followed");
    }
    let run = |cell: _, direction: usize| {
        let mut others = vec![("batch_first", batch_first), ("reverse", direction == 1)];
        for (name, part) in state {
            others.push((name, part.narrow(0, direction, 1).flatten::<2>(0, 1)));
        }
        intrinsic::layer(cell, x, others)
    };
    let (one, other) = (run(module.forward, 0), run(module.reverse, 1));
    let mut results = vec![Tensor::cat(vec![one[0], other[0]], 2)];
    for index in 1..one.len() {
        results.push(Tensor::stack::<3>(vec![one[index], other[index]], 0));
    }
    results
}

struct LstmState<const D: usize> {
    cell: Tensor<D>,
    hidden: Tensor<D>,
}

impl<const D: usize> LstmState<D> {
    fn new(cell: Tensor<D>, hidden: Tensor<D>) -> Self { LstmState { cell, hidden } }
    fn initial(shape: _, device: _) -> Self { Self::new(Tensor::zeros(shape, device), Tensor::zeros(shape, device)) }
    fn shape(&self) -> _ { self.cell.shape() }
    fn device(&self) -> _ { self.cell.device() }
    fn unpack(self) -> _ { (self.cell, self.hidden) }
    fn map_state(self, change: _) -> _ { LstmState { cell: change(self.cell), hidden: change(self.hidden) } }
    fn slice(self, slices: _) -> _ { self.map_state(|part| part.slice(slices)) }
    fn squeeze_dim(self, dim: _) -> _ { self.map_state(|part| part.squeeze_dim(dim)) }
    fn unsqueeze_dim(self, dim: _) -> _ { self.map_state(|part| part.unsqueeze_dim(dim)) }

    fn stack(states: Vec<_>, dim: _) -> _ {
        let cells: Vec<_> = states.iter().map(|state| state.cell).collect();
        let hiddens: Vec<_> = states.iter().map(|state| state.hidden).collect();
        LstmState { cell: Tensor::stack(cells, dim), hidden: Tensor::stack(hiddens, dim) }
    }
}

fn lstm_settings(state: _) -> Vec<_> {
    match state {
        Some(state) => vec![("hidden", state.hidden), ("cell", state.cell)],
        None => vec![],
    }
}

fn hidden_settings(hidden: _) -> Vec<_> {
    match hidden {
        Some(hidden) => vec![("hidden", hidden)],
        None => vec![],
    }
}

#[derive(Config)]
struct LstmConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[until(9)] batch_size: usize,
    #[since(20)] #[config(default = true)] batch_first: bool,
    #[since(20)] #[config(default = false)] reverse: bool,
    #[since(20)] clip: Option<f64>,
    #[since(20)] #[config(default = false)] input_forget: bool,
    #[since(20)] #[config(default = "ActivationConfig::Sigmoid")] gate_activation: ActivationConfig,
    #[since(20)] #[config(default = "ActivationConfig::Tanh")] cell_activation: ActivationConfig,
    #[since(20)] #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
}

#[derive(Module)]
struct Lstm {
    input_gate: GateController,
    #[until(21)] forget_gate: GateController,
    #[since(22)] forget_gate: Option<GateController>,
    output_gate: GateController,
    cell_gate: GateController,
    d_hidden: usize,
    #[since(20)] batch_first: bool,
    #[since(20)] reverse: bool,
    #[since(20)] clip: Option<f64>,
    #[since(20)] input_forget: bool,
    #[since(20)] gate_activation: Activation,
    #[since(20)] cell_activation: Activation,
    #[since(20)] hidden_activation: Activation,
}

fn lstm_of(config: _, batch_first: bool, reverse: bool) -> Lstm {
    let gate = gate_of(config);
    Lstm {
        input_gate: gate,
        #[until(21)] forget_gate: gate,
        #[since(22)] forget_gate: if config.input_forget { None } else { Some(gate) },
        output_gate: gate,
        cell_gate: gate,
        d_hidden: config.d_hidden,
        #[since(20)] batch_first,
        #[since(20)] reverse,
        #[since(20)] clip: config.clip,
        #[since(20)] input_forget: config.input_forget,
        #[since(20)] gate_activation: config.gate_activation.init(),
        #[since(20)] cell_activation: config.cell_activation.init(),
        #[since(20)] hidden_activation: config.hidden_activation.init(),
    }
}

impl LstmConfig {
    #[until(19)]
    fn init(&self) -> Lstm { lstm_of(self, true, false) }
    #[since(20)]
    fn init(&self) -> Lstm { lstm_of(self, self.batch_first, self.reverse) }
    fn init_with(&self) -> Lstm { self.init() }
}

impl Lstm {
    #[since(14)]
    fn forward(&self, x: Tensor<3>, state: Option<LstmState<2>>) -> (Tensor<3>, LstmState<2>) {
        let results = intrinsic::layer(self, x, lstm_settings(state));
        (results[0], LstmState { hidden: results[1], cell: results[2] })
    }

    /// Gives the cell and the hidden values of every position.
    #[until(13)]
    fn forward(&self, x: Tensor<3>, state: Option<(Tensor<2>, Tensor<2>)>) -> (Tensor<3>, Tensor<3>) {
        let state = state.map(|pair| LstmState { cell: pair.0, hidden: pair.1 });
        let outputs = intrinsic::layer(self, x, lstm_settings(state))[0];
        (intrinsic::with_length(x.dims()[1], |length| self.cells(x, outputs, state, length)), outputs)
    }

    /// ONNX's operator gives only the last cell. The others follow from the hidden values, a position at a time.
    #[until(13)]
    fn cells(&self, x: Tensor<3>, outputs: Tensor<3>, state: _, length: usize) -> Tensor<3> {
        let (mut cell, first) = match state {
            Some(state) => (state.cell.unsqueeze_dim::<3>(1), state.hidden.unsqueeze_dim::<3>(1)),
            None => (outputs.narrow(1, 0, 1).zeros_like(), outputs.narrow(1, 0, 1).zeros_like()),
        };
        let before = Tensor::cat(vec![first, outputs], 1).narrow(1, 0, length);
        let kept = activation::sigmoid(self.forget_gate.gate_product(x, before));
        let admitted = activation::sigmoid(self.input_gate.gate_product(x, before));
        let added = admitted * self.cell_gate.gate_product(x, before).tanh();
        let mut cells = vec![];
        for position in 0..length {
            cell = kept.narrow(1, position, 1) * cell + added.narrow(1, position, 1);
            cells.push(cell);
        }
        Tensor::cat(cells, 1)
    }
}

#[derive(Config)]
struct BiLstmConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[since(20)] #[config(default = true)] batch_first: bool,
    #[since(20)] clip: Option<f64>,
    #[since(20)] #[config(default = false)] input_forget: bool,
    #[since(20)] #[config(default = "ActivationConfig::Sigmoid")] gate_activation: ActivationConfig,
    #[since(20)] #[config(default = "ActivationConfig::Tanh")] cell_activation: ActivationConfig,
    #[since(20)] #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
}

#[derive(Module)]
struct BiLstm { forward: Lstm, reverse: Lstm, d_hidden: usize, #[since(20)] batch_first: bool }

impl BiLstmConfig {
    fn init(&self) -> BiLstm {
        let cell = lstm_of(self, true, false);
        BiLstm { forward: cell, reverse: cell, d_hidden: self.d_hidden, #[since(20)] batch_first: self.batch_first }
    }
}

impl BiLstm {
    fn forward(&self, x: Tensor<3>, state: Option<LstmState<3>>) -> (Tensor<3>, LstmState<3>) {
        #[until(19)]
        let results = both_directions(self, x, lstm_settings(state), true);
        #[since(20)]
        let results = both_directions(self, x, lstm_settings(state), self.batch_first);
        (results[0], LstmState { hidden: results[1], cell: results[2] })
    }
}

#[derive(Config)]
struct GruConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[since(17)] #[config(default = true)] reset_after: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[until(9)] batch_size: usize,
    #[since(21)] #[config(default = "ActivationConfig::Sigmoid")] gate_activation: ActivationConfig,
    #[since(21)] #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
    #[since(21)] clip: Option<f64>,
}

#[derive(Module)]
struct Gru {
    update_gate: GateController,
    reset_gate: GateController,
    new_gate: GateController,
    d_hidden: usize,
    #[since(17)] reset_after: bool,
    #[since(21)] gate_activation: Activation,
    #[since(21)] hidden_activation: Activation,
    #[since(21)] clip: Option<f64>,
}

fn gru_of(config: _) -> Gru {
    let gate = gate_of(config);
    Gru {
        update_gate: gate,
        reset_gate: gate,
        new_gate: gate,
        d_hidden: config.d_hidden,
        #[since(17)] reset_after: config.reset_after,
        #[since(21)] gate_activation: config.gate_activation.init(),
        #[since(21)] hidden_activation: config.hidden_activation.init(),
        #[since(21)] clip: config.clip,
    }
}

impl GruConfig {
    fn init(&self) -> Gru { gru_of(self) }
    fn init_with(&self) -> Gru { self.init() }
}

impl Gru {
    #[until(16)]
    fn forward(&self, x: Tensor<3>, state: Option<Tensor<3>>) -> Tensor<3> {
        intrinsic::layer(self, x, hidden_settings(state))
    }

    #[since(17)]
    fn forward(&self, x: Tensor<3>, state: Option<Tensor<2>>) -> Tensor<3> {
        intrinsic::layer(self, x, hidden_settings(state))[0]
    }
}

#[derive(Config)]
struct BiGruConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[config(default = true)] reset_after: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[config(default = true)] batch_first: bool,
    #[config(default = "ActivationConfig::Sigmoid")] gate_activation: ActivationConfig,
    #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
    clip: Option<f64>,
}

#[derive(Module)]
struct BiGru { forward: Gru, reverse: Gru, d_hidden: usize, batch_first: bool }

impl BiGruConfig {
    fn init(&self) -> BiGru {
        BiGru { forward: gru_of(self), reverse: gru_of(self), d_hidden: self.d_hidden, batch_first: self.batch_first }
    }
}

impl BiGru {
    fn forward(&self, x: Tensor<3>, state: Option<Tensor<3>>) -> (Tensor<3>, Tensor<3>) {
        let results = both_directions(self, x, hidden_settings(state), self.batch_first);
        (results[0], results[1])
    }
}

struct RnnState<const D: usize> {
    hidden: Tensor<D>,
}

impl<const D: usize> RnnState<D> {
    fn new(hidden: Tensor<D>) -> Self { RnnState { hidden } }
}

#[derive(Config)]
struct RnnConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[config(default = true)] batch_first: bool,
    #[config(default = false)] reverse: bool,
    clip: Option<f64>,
    #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
}

#[derive(Module)]
struct Rnn {
    gate: GateController,
    d_hidden: usize, batch_first: bool, reverse: bool, clip: Option<f64>, hidden_activation: Activation,
}

fn rnn_of(config: _, batch_first: bool, reverse: bool) -> Rnn {
    Rnn {
        gate: gate_of(config), d_hidden: config.d_hidden, batch_first, reverse, clip: config.clip,
        hidden_activation: config.hidden_activation.init(),
    }
}

impl RnnConfig {
    fn init(&self) -> Rnn { rnn_of(self, self.batch_first, self.reverse) }
}

impl Rnn {
    fn forward(&self, x: Tensor<3>, state: Option<RnnState<2>>) -> (Tensor<3>, RnnState<2>) {
        let results = intrinsic::layer(self, x, hidden_settings(state.map(|state| state.hidden)));
        (results[0], RnnState { hidden: results[1] })
    }
}

#[derive(Config)]
struct BiRnnConfig {
    d_input: usize,
    d_hidden: usize,
    bias: bool,
    #[config(default = "Initializer::XavierNormal { gain: 1.0 }")] initializer: Initializer,
    #[config(default = true)] batch_first: bool,
    clip: Option<f64>,
    #[config(default = "ActivationConfig::Tanh")] hidden_activation: ActivationConfig,
}

#[derive(Module)]
struct BiRnn { forward: Rnn, reverse: Rnn, d_hidden: usize, batch_first: bool }

impl BiRnnConfig {
    fn init(&self) -> BiRnn {
        let cell = rnn_of(self, true, false);
        BiRnn { forward: cell, reverse: cell, d_hidden: self.d_hidden, batch_first: self.batch_first }
    }
}

impl BiRnn {
    fn forward(&self, x: Tensor<3>, state: Option<RnnState<3>>) -> (Tensor<3>, RnnState<3>) {
        let results = both_directions(self, x, hidden_settings(state.map(|state| state.hidden)), self.batch_first);
        (results[0], RnnState { hidden: results[1] })
    }
}
