// Parameters, and what else a module's fields are made of.

#[derive(Default)]
struct ParamId;

impl ParamId {
    fn new() -> Self { ParamId }
}

/// Loading gives a Param its place in the checkpoint. One that a forward pass makes holds its value instead.
#[derive(Module)]
struct Param<T> {
    id: ParamId,
    /// As the constructor states them; any of them, or all, may be unknown.
    sizes: _,
    held: Option<_>,
    /// The column layout, which is saved as [out, in].
    is_transposed: bool,
    on_load: Option<_>,
}

fn param_of_sizes(sizes: _) -> Param<_> {
    Param { id: ParamId, sizes, held: None, is_transposed: false, on_load: None }
}

fn optional_param(is_wanted: bool, size: usize) -> Option<Param<Tensor<1>>> {
    if is_wanted { Some(param_of_sizes([size])) } else { None }
}

/// A forward pass may build a layer that starts from constants, and use it as it is.
fn filled_param(size: usize, value: f64) -> Param<Tensor<1>> {
    if intrinsic::is_constructing() {
        return param_of_sizes([size]);
    }
    Param::from_tensor(Tensor::<1>::full([size], value, &Device::default()))
}

impl<T> Param<T> {
    fn from_tensor(value: T) -> Self {
        let sizes = intrinsic::sizes_of(value);
        let held = if intrinsic::is_constructing() { None } else { Some(value) };
        Param { id: ParamId, sizes, held, is_transposed: false, on_load: None }
    }

    fn from(value: T) -> Self { Self::from_tensor(value) }
    fn new(_id: _, value: T) -> Self { Self::from_tensor(value) }
    fn initialized(_id: _, value: T) -> Self { Self::from_tensor(value) }
    fn uninitialized(_id: _, init: _, device: _) -> Self { Self::from_tensor(init(device, false)) }
    fn from_data(data: _, device: _) -> Self { Self::from_tensor(Tensor::from_data(data, device)) }

    fn from_mapped_value(_id: _, value: T, mappers: _) -> Self {
        Param { is_transposed: mappers.0, on_load: mappers.1, ..Self::from_tensor(value) }
    }

    fn val(&self) -> T {
        match &self.held {
            Some(value) => value,
            None => intrinsic::param_value(self),
        }
    }

    fn base(&self) -> T { self.val() }
    fn into_value(self) -> T { self.val() }
    fn map(self, change: _) -> Self { Self::from_mapped_value(self.id, change(self.val()), self.mappers()) }
    fn init_mapper(self, change: _) -> Self { self.map(change) }
    fn save_mapper(self, _change: _) -> Self { self }
    fn mappers(&self) -> _ { (self.is_transposed, self.on_load) }

    fn load_mapper(mut self, change: _) -> Self {
        self.is_transposed = false;
        self.on_load = Some(change);
        self
    }

    #[until(18)]
    fn consume(self) -> _ { (self.id, self.val()) }
    #[since(19)]
    fn consume(self) -> _ { (self.id, self.val(), self.mappers()) }

    fn lazy_shape(&self) -> _ { self.val().shape() }
    fn lazy_device(&self) -> _ { Device::default() }
    fn device(&self) -> _ { Device::default() }
}

impl<T> Deref for Param<T> {
    type Target = T;
    fn deref(&self) -> T { self.val() }
}

#[derive(Module)]
struct RunningState<T> {
    state: Param<T>,
}

impl<T> RunningState<T> {
    fn new(value: T) -> Self { RunningState { state: Param::from_tensor(value) } }
    fn with_id(_id: _, value: T) -> Self { Self::new(value) }
    fn from_record(state: Param<T>) -> Self { RunningState { state } }
    fn value(&self) -> T { self.state.val() }
    fn value_sync(&self) -> T { self.state.val() }

    fn update(&self, _value: T) {
        if !intrinsic::is_constructing() {
            intrinsic::refuse_module("this changes a RunningState, and a graph keeps no state");
        }
    }
}

struct Ignored<T>(T);

impl<T> Deref for Ignored<T> {
    type Target = T;
    fn deref(&self) -> T { self.0 }
}

/// How Burn's own modules hold a setting that is no module.
fn unsaved_setting(value: _) -> _ {
    #[since(14)]
    #[until(20)]
    let value = Ignored(value);
    value
}

impl Module {
    fn devices(&self) -> Vec<_> { vec![Device::default()] }
}

/// The checkpoint replaces whatever these would draw.
#[derive(Config)]
enum Initializer {
    Constant { value: f64 },
    Ones,
    Zeros,
    Uniform { min: f64, max: f64 },
    Normal { mean: f64, std: f64 },
    KaimingUniform { gain: f64, fan_out_only: bool },
    KaimingNormal { gain: f64, fan_out_only: bool },
    XavierUniform { gain: f64 },
    XavierNormal { gain: f64 },
    #[since(18)]
    Orthogonal { gain: f64 },
}

const USUAL_INITIALIZER: Initializer = Initializer::KaimingUniform { gain: 0.5773502691896258, fan_out_only: false };

impl Initializer {
    #[until(12)]
    fn init(&self, shape: _) -> _ { param_of_sizes(intrinsic::sizes_of(shape)).val() }
    #[since(13)]
    fn init(&self, shape: _) -> Param<_> { param_of_sizes(intrinsic::sizes_of(shape)) }
    fn init_with(&self, shape: _) -> _ { Initializer::Zeros.init(shape) }
}
