// Convolutions.

#[derive(Config)]
enum PaddingConfig1d { Same, Valid, #[until(20)] Explicit(usize), #[since(21)] Explicit(usize, usize) }

#[derive(Config)]
enum PaddingConfig2d {
    Same,
    Valid,
    #[until(20)] Explicit(usize, usize),
    /// Top, left, bottom, right.
    #[since(21)] Explicit(usize, usize, usize, usize),
}

#[derive(Config)]
enum PaddingConfig3d { Same, Valid, Explicit(usize, usize, usize) }

#[derive(Config)]
struct Conv1dConfig {
    channels_in: usize,
    channels_out: usize,
    kernel_size: usize,
    #[config(default = 1)] stride: usize,
    #[config(default = 1)] dilation: usize,
    #[config(default = 1)] groups: usize,
    #[config(default = "PaddingConfig1d::Valid")] padding: PaddingConfig1d,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct Conv1d {
    weight: Param<Tensor<3>>,
    bias: Option<Param<Tensor<1>>>,
    stride: usize, kernel_size: usize, dilation: usize, groups: usize,
    padding: _,
}

impl Conv1dConfig {
    fn init(&self) -> Conv1d {
        let sizes = [self.channels_out, self.channels_in / self.groups, self.kernel_size];
        Conv1d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels_out),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: unsaved_setting(self.padding),
        }
    }

    fn init_with(&self) -> Conv1d { self.init() }
}

impl Conv1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct Conv2dConfig {
    channels: [usize; 2],
    kernel_size: [usize; 2],
    #[config(default = "[1, 1]")] stride: [usize; 2],
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[config(default = 1)] groups: usize,
    #[config(default = "PaddingConfig2d::Valid")] padding: PaddingConfig2d,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct Conv2d {
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    stride: [usize; 2], kernel_size: [usize; 2], dilation: [usize; 2], groups: usize,
    padding: _,
}

impl Conv2dConfig {
    fn init(&self) -> Conv2d {
        let kernel = self.kernel_size;
        let sizes = [self.channels[1], self.channels[0] / self.groups, kernel[0], kernel[1]];
        Conv2d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: unsaved_setting(self.padding),
        }
    }

    fn init_with(&self) -> Conv2d { self.init() }
}

impl Conv2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct Conv3dConfig {
    channels: [usize; 2],
    kernel_size: [usize; 3],
    #[config(default = "[1, 1, 1]")] stride: [usize; 3],
    #[config(default = "[1, 1, 1]")] dilation: [usize; 3],
    #[config(default = 1)] groups: usize,
    #[config(default = "PaddingConfig3d::Valid")] padding: PaddingConfig3d,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct Conv3d {
    weight: Param<Tensor<5>>,
    bias: Option<Param<Tensor<1>>>,
    stride: [usize; 3], kernel_size: [usize; 3], dilation: [usize; 3], groups: usize,
    padding: _,
}

impl Conv3dConfig {
    fn init(&self) -> Conv3d {
        let kernel = self.kernel_size;
        let sizes = [self.channels[1], self.channels[0] / self.groups, kernel[0], kernel[1], kernel[2]];
        Conv3d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: unsaved_setting(self.padding),
        }
    }
}

impl Conv3d {
    fn forward(&self, x: Tensor<5>) -> Tensor<5> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct ConvTranspose1dConfig {
    channels: [usize; 2],
    kernel_size: usize,
    #[config(default = 1)] stride: usize,
    #[config(default = 1)] dilation: usize,
    #[config(default = 1)] groups: usize,
    #[config(default = 0)] padding: usize,
    #[config(default = 0)] padding_out: usize,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct ConvTranspose1d {
    weight: Param<Tensor<3>>,
    bias: Option<Param<Tensor<1>>>,
    stride: usize, kernel_size: usize, dilation: usize, groups: usize,
    padding: usize, padding_out: usize, #[since(14)] channels: [usize; 2],
}

impl ConvTranspose1dConfig {
    fn init(&self) -> ConvTranspose1d {
        let sizes = [self.channels[0], self.channels[1] / self.groups, self.kernel_size];
        ConvTranspose1d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: self.padding, padding_out: self.padding_out, #[since(14)] channels: self.channels,
        }
    }

    fn init_with(&self) -> ConvTranspose1d { self.init() }
}

impl ConvTranspose1d {
    fn forward(&self, x: Tensor<3>) -> Tensor<3> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct ConvTranspose2dConfig {
    channels: [usize; 2],
    kernel_size: [usize; 2],
    #[config(default = "[1, 1]")] stride: [usize; 2],
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[config(default = 1)] groups: usize,
    #[config(default = "[0, 0]")] padding: [usize; 2],
    #[config(default = "[0, 0]")] padding_out: [usize; 2],
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct ConvTranspose2d {
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    stride: [usize; 2], kernel_size: [usize; 2], dilation: [usize; 2], groups: usize,
    padding: [usize; 2], padding_out: [usize; 2], #[since(14)] channels: [usize; 2],
}

impl ConvTranspose2dConfig {
    fn init(&self) -> ConvTranspose2d {
        let kernel = self.kernel_size;
        let sizes = [self.channels[0], self.channels[1] / self.groups, kernel[0], kernel[1]];
        ConvTranspose2d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: self.padding, padding_out: self.padding_out, #[since(14)] channels: self.channels,
        }
    }

    fn init_with(&self) -> ConvTranspose2d { self.init() }
}

impl ConvTranspose2d {
    fn forward(&self, x: Tensor<4>) -> Tensor<4> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct ConvTranspose3dConfig {
    channels: [usize; 2],
    kernel_size: [usize; 3],
    #[config(default = "[1, 1, 1]")] stride: [usize; 3],
    #[config(default = "[1, 1, 1]")] dilation: [usize; 3],
    #[config(default = 1)] groups: usize,
    #[config(default = "[0, 0, 0]")] padding: [usize; 3],
    #[config(default = "[0, 0, 0]")] padding_out: [usize; 3],
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct ConvTranspose3d {
    weight: Param<Tensor<5>>,
    bias: Option<Param<Tensor<1>>>,
    stride: [usize; 3], kernel_size: [usize; 3], dilation: [usize; 3], groups: usize,
    padding: [usize; 3], padding_out: [usize; 3], #[since(14)] channels: [usize; 2],
}

impl ConvTranspose3dConfig {
    fn init(&self) -> ConvTranspose3d {
        let kernel = self.kernel_size;
        let sizes = [self.channels[0], self.channels[1] / self.groups, kernel[0], kernel[1], kernel[2]];
        ConvTranspose3d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation, groups: self.groups,
            padding: self.padding, padding_out: self.padding_out, #[since(14)] channels: self.channels,
        }
    }
}

impl ConvTranspose3d {
    fn forward(&self, x: Tensor<5>) -> Tensor<5> { intrinsic::layer(self, x) }
}

#[derive(Config)]
struct DeformConv2dConfig {
    channels: [usize; 2],
    kernel_size: [usize; 2],
    #[config(default = "[1, 1]")] stride: [usize; 2],
    #[config(default = "[1, 1]")] dilation: [usize; 2],
    #[config(default = 1)] weight_groups: usize,
    #[config(default = 1)] offset_groups: usize,
    #[config(default = "PaddingConfig2d::Valid")] padding: PaddingConfig2d,
    #[config(default = true)] bias: bool,
    #[config(default = "USUAL_INITIALIZER")] initializer: Initializer,
}

#[derive(Module)]
struct DeformConv2d {
    weight: Param<Tensor<4>>,
    bias: Option<Param<Tensor<1>>>,
    stride: [usize; 2], kernel_size: [usize; 2], dilation: [usize; 2], weight_groups: usize, offset_groups: usize,
    padding: _,
}

impl DeformConv2dConfig {
    fn init(&self) -> DeformConv2d {
        let kernel = self.kernel_size;
        let sizes = [self.channels[1], self.channels[0] / self.weight_groups, kernel[0], kernel[1]];
        DeformConv2d {
            weight: param_of_sizes(sizes),
            bias: optional_param(self.bias, self.channels[1]),
            stride: self.stride, kernel_size: self.kernel_size, dilation: self.dilation,
            weight_groups: self.weight_groups,
            // Up to 0.21, Burn overlooks the config's own.
            #[until(21)] offset_groups: self.weight_groups,
            #[since(22)] offset_groups: self.offset_groups,
            padding: unsaved_setting(self.padding),
        }
    }
}

impl DeformConv2d {
    fn forward(&self, x: Tensor<4>, offset: Tensor<4>, mask: Option<Tensor<4>>) -> Tensor<4> {
        intrinsic::layer(self, x, [("offset", offset), ("mask", mask)])
    }
}
