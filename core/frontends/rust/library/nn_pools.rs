// Pools, and the other modules that resize a picture.

#[derive(Config)]
struct MaxPool1dConfig {
    kernel_size: usize,
    #[until(17)] #[config(default = 1)] stride: usize,
    #[since(18)] #[config(default = "kernel_size")] stride: usize,
    #[config(default = "PaddingConfig1d::Valid")] padding: PaddingConfig1d,
    #[config(default = 1)] dilation: usize,
    #[since(20)] #[config(default = false)] ceil_mode: bool,
}

#[derive(Module)]
struct MaxPool1d {
    stride: usize, kernel_size: usize, padding: _, dilation: usize, #[since(20)] ceil_mode: bool,
}

impl MaxPool1dConfig {
    fn init(&self) -> MaxPool1d {
        MaxPool1d {
            stride: self.stride, kernel_size: self.kernel_size, padding: unsaved_setting(self.padding),
            dilation: self.dilation, #[since(20)] ceil_mode: self.ceil_mode,
        }
    }
}

impl MaxPool1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct MaxPool2dConfig {
    kernel_size: [usize; 2],
    #[until(17)] #[config(default = "[1, 1]")] strides: [usize; 2],
    #[since(18)] #[config(default = "kernel_size")] strides: [usize; 2],
    #[config(default = "PaddingConfig2d::Valid")] padding: PaddingConfig2d,
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[since(20)] #[config(default = false)] ceil_mode: bool,
}

#[derive(Module)]
struct MaxPool2d {
    stride: [usize; 2], kernel_size: [usize; 2], padding: _, dilation: [usize; 2], #[since(20)] ceil_mode: bool,
}

impl MaxPool2dConfig {
    fn init(&self) -> MaxPool2d {
        MaxPool2d {
            stride: self.strides, kernel_size: self.kernel_size, padding: unsaved_setting(self.padding),
            dilation: self.dilation, #[since(20)] ceil_mode: self.ceil_mode,
        }
    }
}

impl MaxPool2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct AvgPool1dConfig {
    kernel_size: usize,
    #[until(17)] #[config(default = 1)] stride: usize,
    #[since(18)] #[config(default = "kernel_size")] stride: usize,
    #[config(default = "PaddingConfig1d::Valid")] padding: PaddingConfig1d,
    #[config(default = true)] count_include_pad: bool,
    #[since(20)] #[config(default = false)] ceil_mode: bool,
}

#[derive(Module)]
struct AvgPool1d {
    stride: usize, kernel_size: usize, padding: _, count_include_pad: bool, #[since(20)] ceil_mode: bool,
}

impl AvgPool1dConfig {
    fn init(&self) -> AvgPool1d {
        AvgPool1d {
            stride: self.stride, kernel_size: self.kernel_size, padding: unsaved_setting(self.padding),
            count_include_pad: self.count_include_pad, #[since(20)] ceil_mode: self.ceil_mode,
        }
    }
}

impl AvgPool1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct AvgPool2dConfig {
    kernel_size: [usize; 2],
    #[until(17)] #[config(default = "[1, 1]")] strides: [usize; 2],
    #[since(18)] #[config(default = "kernel_size")] strides: [usize; 2],
    #[config(default = "PaddingConfig2d::Valid")] padding: PaddingConfig2d,
    #[config(default = true)] count_include_pad: bool,
    #[since(20)] #[config(default = false)] ceil_mode: bool,
}

#[derive(Module)]
struct AvgPool2d {
    stride: [usize; 2], kernel_size: [usize; 2], padding: _, count_include_pad: bool, #[since(20)] ceil_mode: bool,
}

impl AvgPool2dConfig {
    fn init(&self) -> AvgPool2d {
        AvgPool2d {
            stride: self.strides, kernel_size: self.kernel_size, padding: unsaved_setting(self.padding),
            count_include_pad: self.count_include_pad, #[since(20)] ceil_mode: self.ceil_mode,
        }
    }
}

impl AvgPool2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct AdaptiveAvgPool1dConfig { output_size: usize }
#[derive(Module)]
struct AdaptiveAvgPool1d { output_size: usize }
impl AdaptiveAvgPool1dConfig {
    fn init(&self) -> AdaptiveAvgPool1d { AdaptiveAvgPool1d { output_size: self.output_size } }
}
impl AdaptiveAvgPool1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> { module::adaptive_avg_pool1d(x, self.output_size) }
}

#[derive(Config)]
struct AdaptiveAvgPool2dConfig { output_size: [usize; 2] }
#[derive(Module)]
struct AdaptiveAvgPool2d { output_size: [usize; 2] }
impl AdaptiveAvgPool2dConfig {
    fn init(&self) -> AdaptiveAvgPool2d { AdaptiveAvgPool2d { output_size: self.output_size } }
}
impl AdaptiveAvgPool2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> { module::adaptive_avg_pool2d(x, self.output_size) }
}

#[derive(Config)]
struct AdaptiveAvgPool3dConfig { output_size: [usize; 3] }
#[derive(Module)]
struct AdaptiveAvgPool3d { output_size: [usize; 3] }
impl AdaptiveAvgPool3dConfig {
    fn init(&self) -> AdaptiveAvgPool3d { AdaptiveAvgPool3d { output_size: self.output_size } }
}
impl AdaptiveAvgPool3d {
    fn forward(&self, x: Tensor<5>) -> Tensor<5> { module::adaptive_avg_pool3d(x, self.output_size) }
}

#[derive(Config)]
struct Interpolate1dConfig {
    output_size: Option<usize>,
    scale_factor: Option<f32>,
    #[config(default = "InterpolateMode::Nearest")] mode: InterpolateMode,
    #[since(21)] #[config(default = true)] align_corners: bool,
}

#[derive(Module)]
struct Interpolate1d {
    output_size: Option<usize>, scale_factor: Option<f32>, mode: _, #[since(21)] align_corners: bool,
}

impl Interpolate1dConfig {
    fn init(&self) -> Interpolate1d {
        Interpolate1d {
            output_size: self.output_size, scale_factor: self.scale_factor, mode: unsaved_setting(self.mode),
            #[since(21)] align_corners: self.align_corners,
        }
    }
}

#[derive(Config)]
struct Interpolate2dConfig {
    output_size: Option<[usize; 2]>,
    scale_factor: Option<[f32; 2]>,
    #[config(default = "InterpolateMode::Nearest")] mode: InterpolateMode,
    #[since(21)] #[config(default = true)] align_corners: bool,
}

#[derive(Module)]
struct Interpolate2d {
    output_size: Option<[usize; 2]>, scale_factor: Option<[f32; 2]>, mode: _, #[since(21)] align_corners: bool,
}

impl Interpolate2dConfig {
    fn init(&self) -> Interpolate2d {
        Interpolate2d {
            output_size: self.output_size, scale_factor: self.scale_factor, mode: unsaved_setting(self.mode),
            #[since(21)] align_corners: self.align_corners,
        }
    }
}

/// The size of a picture's axis after an Interpolate module, with that axis's entries of its settings.
fn interpolated_size(size: usize, wanted: Option<usize>, scale: Option<f32>) -> usize {
    match (wanted, scale) {
        (Some(wanted), None) => wanted,
        (None, Some(scale)) if scale == scale.floor() => size * (scale as usize),
        (None, Some(scale)) => (intrinsic::fixed_size(size) as f64 * scale as f64) as usize,
        _ => intrinsic::refuse_module("an Interpolate module needs either output_size or scale_factor"),
    }
}

impl Interpolate1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> {
        let length = interpolated_size(x.dims()[2], self.output_size, self.scale_factor);
        intrinsic::layer(self, x.unsqueeze_dim::<4>(2), [("size", [1, length])]).flatten(2, 3)
    }
}

impl Interpolate2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let along = |axis| {
            let wanted = self.output_size.map(|sizes| sizes[axis]);
            interpolated_size(x.dims()[axis + 2], wanted, self.scale_factor.map(|scales| scales[axis]))
        };
        intrinsic::layer(self, x, [("size", [along(0), along(1)])])
    }
}

#[derive(Config)]
struct Unfold4dConfig {
    kernel_size: [usize; 2],
    #[config(default = "[1, 1]")] stride: [usize; 2],
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[config(default = "[0, 0]")] padding: [usize; 2],
}

#[derive(Module)]
struct Unfold4d { kernel_size: [usize; 2], stride: [usize; 2], dilation: [usize; 2], padding: [usize; 2] }

impl Unfold4dConfig {
    fn init(&self) -> Unfold4d {
        Unfold4d { kernel_size: self.kernel_size, stride: self.stride, dilation: self.dilation, padding: self.padding }
    }
}

impl Unfold4d {
    fn forward(&self, x: Tensor<4>) -> Tensor<3> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct Fold4dConfig {
    output_size: [usize; 2],
    kernel_size: [usize; 2],
    #[config(default = "[1, 1]")] stride: [usize; 2],
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[config(default = "[0, 0]")] padding: [usize; 2],
}

#[derive(Module)]
struct Fold4d {
    output_size: [usize; 2], kernel_size: [usize; 2], stride: [usize; 2], dilation: [usize; 2], padding: [usize; 2],
}

impl Fold4dConfig {
    fn init(&self) -> Fold4d {
        Fold4d {
            output_size: self.output_size, kernel_size: self.kernel_size, stride: self.stride,
            dilation: self.dilation, padding: self.padding,
        }
    }
}

impl Fold4d {
    fn forward(&self, x: Tensor<3>) -> Tensor<4> {
        let options = UnfoldOptions::new(self.stride, self.padding, self.dilation);
        module::fold4d(x, self.output_size, self.kernel_size, options)
    }
}

#[derive(Config)]
struct PixelShuffleConfig { upscale_factor: usize }
#[derive(Module)]
struct PixelShuffle { upscale_factor: usize }
impl PixelShuffleConfig {
    fn init(&self) -> PixelShuffle { PixelShuffle { upscale_factor: self.upscale_factor } }
}
impl PixelShuffle {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let ([n, c, h, w], r) = (x.dims(), self.upscale_factor);
        let cells: Tensor<6> = x.reshape([n, c / (r * r), r, r, h, w]);
        cells.permute([0, 1, 4, 2, 5, 3]).reshape([n, c / (r * r), h * r, w * r])
    }
}

#[derive(Config)]
struct PixelUnshuffleConfig { downscale_factor: usize }
#[derive(Module)]
struct PixelUnshuffle { downscale_factor: usize }
impl PixelUnshuffleConfig {
    fn init(&self) -> PixelUnshuffle { PixelUnshuffle { downscale_factor: self.downscale_factor } }
}
impl PixelUnshuffle {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> {
        let ([n, c, h, w], r) = (x.dims(), self.downscale_factor);
        let cells: Tensor<6> = x.reshape([n, c, h / r, r, w / r, r]);
        cells.permute([0, 1, 3, 5, 2, 4]).reshape([n, c * r * r, h / r, w / r])
    }
}
