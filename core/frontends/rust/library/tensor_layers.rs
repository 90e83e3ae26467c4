// `burn::tensor::module`: layers as functions.

fn embedding(weights: Tensor<2>, indices: Tensor<2, Int>) -> Tensor<3> { weights.take(0, indices) }
fn linear(x: _, weight: Tensor<2>, bias: Option<Tensor<1>>) -> _ { intrinsic::word("linear", (x, weight, bias)) }

fn layer_norm(x: _, gamma: Tensor<1>, beta: Option<Tensor<1>>, epsilon: f64) -> _ {
    intrinsic::word("layer_norm", (x, gamma, beta), (("epsilon", epsilon),))
}

fn batch_norm(x: _, gamma: Tensor<1>, beta: Tensor<1>, mean: Tensor<1>, variance: Tensor<1>, epsilon: f64) -> _ {
    intrinsic::word("batch_norm", (x, gamma, beta, mean, variance), (("epsilon", epsilon),))
}

fn convolve_with(x: _, weight: _, bias: Option<Tensor<1>>, options: ConvOptions) -> _ {
    intrinsic::word("conv", (x, weight, bias), options.settings_of_sketches())
}

fn conv1d(x: Tensor<3>, weight: Tensor<3>, bias: _, options: _) -> Tensor<3> { convolve_with(x, weight, bias, options) }
fn conv2d(x: Tensor<4>, weight: Tensor<4>, bias: _, options: _) -> Tensor<4> { convolve_with(x, weight, bias, options) }
fn conv3d(x: Tensor<5>, weight: Tensor<5>, bias: _, options: _) -> Tensor<5> { convolve_with(x, weight, bias, options) }

fn convolve_back(x: _, weight: _, bias: Option<Tensor<1>>, options: ConvTransposeOptions) -> _ {
    intrinsic::word("conv_transpose", (x, weight, bias), (
        ("stride", options.stride), ("padding", options.padding), ("padding_out", options.padding_out),
        ("dilation", options.dilation), ("groups", options.groups),
    ))
}

fn conv_transpose1d(x: Tensor<3>, weight: Tensor<3>, bias: _, options: _) -> Tensor<3> {
    convolve_back(x, weight, bias, options)
}
fn conv_transpose2d(x: Tensor<4>, weight: Tensor<4>, bias: _, options: _) -> Tensor<4> {
    convolve_back(x, weight, bias, options)
}
fn conv_transpose3d(x: Tensor<5>, weight: Tensor<5>, bias: _, options: _) -> Tensor<5> {
    convolve_back(x, weight, bias, options)
}

fn deform_conv2d(
    x: Tensor<4>, offset: Tensor<4>, weight: Tensor<4>, mask: Option<Tensor<4>>, bias: Option<Tensor<1>>,
    options: DeformConvOptions,
) -> Tensor<4> {
    intrinsic::word("deform_conv2d", (x, offset, weight, mask, bias), (
        ("stride", options.stride), ("padding", options.padding), ("dilation", options.dilation),
        ("groups", options.weight_groups), ("offset_groups", options.offset_groups),
    ))
}

fn unfold4d(x: Tensor<4>, kernel: _, options: UnfoldOptions) -> Tensor<3> {
    intrinsic::word("unfold4d", (x, kernel), (
        ("stride", options.stride), ("padding", options.padding), ("dilation", options.dilation),
    ))
}

fn fold4d(x: Tensor<3>, size: _, kernel: _, options: UnfoldOptions) -> Tensor<4> {
    intrinsic::word("fold4d", (x, size, kernel), (
        ("stride", options.stride), ("padding", options.padding), ("dilation", options.dilation),
    ))
}

fn pool_largest(word: _, x: _, kernel: _, stride: _, padding: _, dilation: _, ceil_mode: bool) -> _ {
    intrinsic::word(word, (x, kernel), (
        ("stride", stride), ("padding", padding), ("dilation", dilation), ("ceil_mode", ceil_mode),
    ))
}

fn pool_mean(word: _, x: _, kernel: _, stride: _, padding: _, counts_padding: bool, ceil_mode: bool) -> _ {
    intrinsic::word(word, (x, kernel), (
        ("stride", stride), ("padding", padding), ("count_include_pad", counts_padding), ("ceil_mode", ceil_mode),
    ))
}

#[until(19)]
fn max_pool1d(x: Tensor<3>, kernel: _, stride: _, padding: _, dilation: _) -> Tensor<3> {
    pool_largest("max_pool1d", x, kernel, stride, padding, dilation, false)
}

#[since(20)]
#[until(21)]
fn max_pool1d(x: Tensor<3>, kernel: _, stride: _, padding: _, dilation: _, ceil_mode: bool) -> Tensor<3> {
    pool_largest("max_pool1d", x, kernel, stride, padding, dilation, ceil_mode)
}

#[since(22)]
fn max_pool1d(x: Tensor<3>, options: MaxPoolOptions) -> Tensor<3> {
    let padding = padding_as_list(options.padding);
    pool_largest("max_pool1d", x, options.kernel_size, options.stride, padding, options.dilation, options.ceil_mode)
}

#[until(19)]
fn max_pool2d(x: Tensor<4>, kernel: _, stride: _, padding: _, dilation: _) -> Tensor<4> {
    pool_largest("max_pool2d", x, kernel, stride, padding, dilation, false)
}

#[since(20)]
#[until(21)]
fn max_pool2d(x: Tensor<4>, kernel: _, stride: _, padding: _, dilation: _, ceil_mode: bool) -> Tensor<4> {
    pool_largest("max_pool2d", x, kernel, stride, padding, dilation, ceil_mode)
}

#[since(22)]
fn max_pool2d(x: Tensor<4>, options: MaxPoolOptions) -> Tensor<4> {
    let padding = padding_as_list(options.padding);
    pool_largest("max_pool2d", x, options.kernel_size, options.stride, padding, options.dilation, options.ceil_mode)
}

#[until(19)]
fn avg_pool1d(x: Tensor<3>, kernel: _, stride: _, padding: _, count_include_pad: _) -> Tensor<3> {
    pool_mean("avg_pool1d", x, kernel, stride, padding, count_include_pad, false)
}

#[since(20)]
#[until(21)]
fn avg_pool1d(x: Tensor<3>, kernel: _, stride: _, padding: _, count_include_pad: _, ceil_mode: bool) -> Tensor<3> {
    pool_mean("avg_pool1d", x, kernel, stride, padding, count_include_pad, ceil_mode)
}

#[since(22)]
fn avg_pool1d(x: Tensor<3>, options: AvgPoolOptions) -> Tensor<3> {
    let padding = padding_as_list(options.padding);
    pool_mean(
        "avg_pool1d", x, options.kernel_size, options.stride, padding, options.count_include_pad, options.ceil_mode,
    )
}

#[until(19)]
fn avg_pool2d(x: Tensor<4>, kernel: _, stride: _, padding: _, count_include_pad: _) -> Tensor<4> {
    pool_mean("avg_pool2d", x, kernel, stride, padding, count_include_pad, false)
}

#[since(20)]
#[until(21)]
fn avg_pool2d(x: Tensor<4>, kernel: _, stride: _, padding: _, count_include_pad: _, ceil_mode: bool) -> Tensor<4> {
    pool_mean("avg_pool2d", x, kernel, stride, padding, count_include_pad, ceil_mode)
}

#[since(22)]
fn avg_pool2d(x: Tensor<4>, options: AvgPoolOptions) -> Tensor<4> {
    let padding = padding_as_list(options.padding);
    pool_mean(
        "avg_pool2d", x, options.kernel_size, options.stride, padding, options.count_include_pad, options.ceil_mode,
    )
}

fn adaptive_avg_pool1d(x: Tensor<3>, size: _) -> Tensor<3> { intrinsic::word("adaptive_avg_pool1d", (x, size)) }
fn adaptive_avg_pool2d(x: Tensor<4>, size: _) -> Tensor<4> { intrinsic::word("adaptive_avg_pool2d", (x, size)) }

/// The mean of a box is that of its planes' means.
fn adaptive_avg_pool3d(x: Tensor<5>, size: _) -> Tensor<5> {
    let [batch, channels, depth, height, width] = x.dims();
    let planes = adaptive_avg_pool2d(x.reshape([batch, channels * depth, height, width]), [size[1], size[2]]);
    let columns = planes.reshape([batch, channels, depth, size[1] * size[2]]);
    adaptive_avg_pool2d(columns, [size[0], size[1] * size[2]]).reshape([batch, channels, size[0], size[1], size[2]])
}

#[until(21)]
fn interpolate(x: Tensor<4>, size: _, options: InterpolateOptions) -> Tensor<4> {
    #[until(20)]
    let aligns = true;
    #[since(21)]
    let aligns = options.align_corners;
    intrinsic::word("interpolate", (x,), (
        ("size", size), ("mode", options.mode.word_of_sketches()), ("align_corners", aligns),
    ))
}

#[since(22)]
fn interpolate(x: Tensor<4>, options: InterpolateOptions) -> Tensor<4> {
    intrinsic::word("interpolate", (x,), (
        ("size", options.output_size), ("scale", options.scale_factor), ("mode", options.mode.word_of_sketches()),
        ("align_corners", options.align_corners),
    ))
}

fn naive_attention(query: Tensor<4>, key: Tensor<4>, value: Tensor<4>, mask: Option<Tensor<4, Bool>>) -> Tensor<4> {
    intrinsic::word("attention", (query, key, value), (("mask", mask),))
}

fn attention_fallback(
    query: Tensor<4>, key: Tensor<4>, value: Tensor<4>, mask: Option<Tensor<4, Bool>>, bias: Option<Tensor<4>>,
    options: AttentionModuleOptions,
) -> Tensor<4> {
    intrinsic::word("attention", (query, key, value), (
        ("mask", mask), ("bias", bias), ("scale", options.scale), ("softcap", options.softcap),
        ("causal", options.is_causal),
    ))
}

#[until(20)]
fn attention(query: _, key: _, value: _, mask: _) -> Tensor<4> { naive_attention(query, key, value, mask) }

#[since(21)]
fn attention(query: _, key: _, value: _, mask: _, bias: _, options: AttentionModuleOptions) -> Tensor<4> {
    attention_fallback(query, key, value, mask, bias, options)
}
