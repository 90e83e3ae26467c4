// Shapes, data and the options of Burn's operations.

struct Shape { dims: _ }

impl Shape {
    fn new(dims: _) -> Self { Shape { dims } }
    fn from(dims: _) -> Self { Shape { dims: dims.to_vec() } }
    fn from_iter(dims: _) -> Self { Shape { dims: dims.into_iter().collect::<Vec<_>>() } }
    fn dims(&self) -> _ { self.dims }
    fn to_vec(&self) -> _ { self.dims }
    fn as_slice(&self) -> _ { self.dims }
    fn iter(&self) -> _ { self.dims.iter() }
    fn into_iter(self) -> _ { self.dims.into_iter() }
    fn num_dims(&self) -> usize { self.dims.len() }
    fn rank(&self) -> usize { self.dims.len() }
    fn num_elements(&self) -> usize { self.dims.iter().fold(1, |count, size| count * size) }
    fn flatten(self) -> Self { Shape { dims: [self.num_elements()] } }
    fn into_ranges(self) -> _ { self.dims.iter().map(|size| 0..size).collect::<Vec<_>>() }
    fn insert(&mut self, index: usize, size: usize) { self.dims.insert(index, size) }
    fn remove(&mut self, index: usize) -> usize { self.dims.remove(index) }
    fn push(&mut self, size: usize) { self.dims.push(size) }
}

impl Deref for Shape {
    type Target = [usize];
    fn deref(&self) -> _ { &self.dims }
}

impl DerefMut for Shape {
    fn deref_mut(&mut self) -> _ { &mut self.dims }
}

impl Index for Shape {
    fn index(&self, at: _) -> _ { &self.dims[at] }
}

impl IndexMut for Shape {
    fn index_mut(&mut self, at: _) -> _ { &mut self.dims[at] }
}

/// The values row by row. The shape is a Vec from 0.14 to 0.20, and else a Shape.
struct TensorData { value: _, shape: _ }
type Data = TensorData;

impl TensorData {
    fn zeros(shape: _) -> Self { Self::full(shape, 0) }
    fn ones(shape: _) -> Self { Self::full(shape, 1) }
    fn full(shape: _, value: _) -> Self { Self::new(vec![value; Shape::from(shape).num_elements()], shape) }
    fn from_usize(self) -> Self { self }
    fn shape(&self) -> _ { self.shape }
    fn rank(&self) -> usize { self.shape.len() }
    fn num_elements(&self) -> usize { self.value.len() }

    fn convert_dtype(self, dtype: DType) -> Self {
        match dtype {
            DType::F64 | DType::F32 | DType::Flex32 => self.convert::<f32>(),
            DType::I64 | DType::I32 | DType::U64 | DType::U32 => self.convert::<i64>(),
            _ => intrinsic::refuse_operation("converting data to a narrow type is not followed"),
        }
    }
}

enum DType {
    F64, F32, Flex32, F16, BF16, I64, I32, I16, I8, U64, U32, U16, U8,
    #[until(20)] Bool,
    #[since(21)] Bool(_),
    QFloat(_),
}
type FloatDType = DType;
type IntDType = DType;

impl DType {
    fn from(dtype: DType) -> Self { dtype }
    fn is_float(&self) -> bool { matches!(self, Self::F64 | Self::F32 | Self::Flex32 | Self::F16 | Self::BF16) }
    fn is_int(&self) -> bool { matches!(self, Self::I64 | Self::I32 | Self::I16 | Self::I8) }
}

enum Distribution { Default, Bernoulli(f64), Uniform(f64, f64), Normal(f64, f64) }

struct Slice { start: _, end: _, step: _ }

impl Slice {
    #[until(18)]
    fn new(start: _, end: _) -> Self { Slice { start, end, step: 1 } }
    #[since(19)]
    fn new(start: _, end: _, step: _) -> Self { Slice { start, end, step } }
    fn with_step(start: _, end: _, step: _) -> Self { Slice { start, end, step } }
    fn full() -> Self { Slice { start: 0, end: None, step: 1 } }
    fn default() -> Self { Self::full() }
    fn index(at: _) -> Self { Self::from(at) }
    fn from_range_stepped(range: _, step: _) -> Self { Slice { step, ..Self::from(range) } }
}

enum PadMode { Constant(f32), Reflect, Edge }

impl PadMode {
    fn default() -> Self { PadMode::Constant(0.0) }
    fn from(value: _) -> Self { PadMode::Constant(value as f32) }
}

enum IndexingUpdateOp { Assign, Add, Mul, Min, Max }

/// With the variants of both of Burn's enums of this name.
#[derive(Config)]
enum InterpolateMode { Nearest, NearestExact, Bilinear, Bicubic, Lanczos3, Linear, Cubic, Lanczos }

impl InterpolateMode {
    fn from(mode: InterpolateMode) -> Self { mode }

    fn word_of_sketches(&self) -> _ {
        match self {
            Self::Nearest => "nearest",
            Self::NearestExact => "nearest_exact",
            Self::Bilinear | Self::Linear => "linear",
            Self::Bicubic | Self::Cubic => "cubic",
            _ => intrinsic::refuse_operation("ONNX has no Lanczos interpolation"),
        }
    }
}

struct InterpolateOptions {
    mode: InterpolateMode,
    #[since(21)] align_corners: bool,
    #[since(22)] output_size: Option<_>,
    #[since(22)] scale_factor: Option<[f32; 2]>,
}

impl InterpolateOptions {
    fn new(mode: InterpolateMode) -> Self {
        Self { mode, #[since(21)] align_corners: true, #[since(22)] output_size: None, #[since(22)] scale_factor: None }
    }

    fn with_align_corners(self, align_corners: bool) -> Self { Self { align_corners, ..self } }
    fn with_output_size(self, size: _) -> Self { Self { output_size: Some(size), scale_factor: None, ..self } }
    fn with_scale_factor(self, scale: [f32; 2]) -> Self {
        Self { output_size: None, scale_factor: Some(scale), ..self }
    }
}

enum GridSamplePaddingMode { Zeros, Border, Reflection }

struct GridSampleOptions { mode: InterpolateMode, padding_mode: GridSamplePaddingMode, align_corners: bool }

impl GridSampleOptions {
    fn new(mode: InterpolateMode) -> Self {
        Self { mode, padding_mode: GridSamplePaddingMode::Zeros, align_corners: false }
    }
    fn from(mode: InterpolateMode) -> Self { Self::new(mode) }
    fn default() -> Self { Self::new(InterpolateMode::Bilinear) }
    fn with_padding_mode(self, padding_mode: GridSamplePaddingMode) -> Self { Self { padding_mode, ..self } }
    fn with_align_corners(self, align_corners: bool) -> Self { Self { align_corners, ..self } }
}

fn padding_as_pairs(padding: _) -> _ { padding.iter().map(|size| (size, size)).collect::<Vec<_>>() }

/// All beginnings, then all ends.
fn padding_as_list(pairs: _) -> _ {
    pairs.iter().map(|pair| pair.0).chain(pairs.iter().map(|pair| pair.1)).collect::<Vec<_>>()
}

/// From 0.22, the padding has a pair for each axis.
struct ConvOptions { stride: _, padding: _, dilation: _, groups: usize }

impl ConvOptions {
    fn new(stride: _, padding: _, dilation: _, groups: usize) -> Self {
        #[since(22)]
        let padding = padding_as_pairs(padding);
        Self { stride, padding, dilation, groups }
    }

    fn new_with_padding(stride: _, padding: _, dilation: _, groups: usize) -> Self {
        Self { stride, padding, dilation, groups }
    }
    fn from(options: _) -> Self { options }

    fn settings_of_sketches(&self) -> _ {
        let padding = self.padding;
        #[since(22)]
        let padding = padding_as_list(padding);
        (("stride", self.stride), ("padding", padding), ("dilation", self.dilation), ("groups", self.groups))
    }
}

type PaddedConvOptions = ConvOptions;

impl ConvOptions {
    fn asymmetric(stride: _, before: _, after: _, dilation: _, groups: usize) -> Self {
        let padding = before.iter().zip(after.iter()).collect::<Vec<_>>();
        #[until(21)]
        let padding = padding_as_list(padding);
        Self { stride, padding, dilation, groups }
    }
}

struct ConvTransposeOptions { stride: _, padding: _, padding_out: _, dilation: _, groups: usize }

impl ConvTransposeOptions {
    fn new(stride: _, padding: _, padding_out: _, dilation: _, groups: usize) -> Self {
        Self { stride, padding, padding_out, dilation, groups }
    }
}

struct DeformConvOptions { stride: _, padding: _, dilation: _, weight_groups: usize, offset_groups: usize }

impl DeformConvOptions {
    fn new(stride: _, padding: _, dilation: _, weight_groups: usize, offset_groups: usize) -> Self {
        Self { stride, padding, dilation, weight_groups, offset_groups }
    }
}

struct UnfoldOptions { stride: _, padding: _, dilation: _ }

impl UnfoldOptions {
    fn new(stride: _, padding: _, dilation: _) -> Self { Self { stride, padding, dilation } }
}

struct MaxPoolOptions { kernel_size: _, stride: _, padding: _, dilation: _, ceil_mode: bool }

impl MaxPoolOptions {
    fn new(kernel_size: _) -> Self {
        let axes = kernel_size.len();
        let padding = vec![(0, 0); axes];
        Self { kernel_size, stride: kernel_size, padding, dilation: vec![1; axes], ceil_mode: false }
    }

    fn with_stride(self, stride: _) -> Self { Self { stride, ..self } }
    fn with_padding(self, padding: _) -> Self { Self { padding: padding_as_pairs(padding), ..self } }
    fn with_padding_pairs(self, padding: _) -> Self { Self { padding, ..self } }
    fn with_dilation(self, dilation: _) -> Self { Self { dilation, ..self } }
    fn with_ceil_mode(self, ceil_mode: bool) -> Self { Self { ceil_mode, ..self } }
}

struct AvgPoolOptions { kernel_size: _, stride: _, padding: _, count_include_pad: bool, ceil_mode: bool }

impl AvgPoolOptions {
    fn new(kernel_size: _) -> Self {
        let padding = vec![(0, 0); kernel_size.len()];
        Self { kernel_size, stride: kernel_size, padding, count_include_pad: true, ceil_mode: false }
    }

    fn with_stride(self, stride: _) -> Self { Self { stride, ..self } }
    fn with_padding(self, padding: _) -> Self { Self { padding: padding_as_pairs(padding), ..self } }
    fn with_padding_pairs(self, padding: _) -> Self { Self { padding, ..self } }
    fn with_count_include_pad(self, count_include_pad: bool) -> Self { Self { count_include_pad, ..self } }
    fn with_ceil_mode(self, ceil_mode: bool) -> Self { Self { ceil_mode, ..self } }
}

#[derive(Default)]
struct AttentionModuleOptions { scale: Option<f64>, softcap: Option<f64>, is_causal: bool }
