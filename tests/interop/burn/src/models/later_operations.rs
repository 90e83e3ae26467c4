//! The operations on tensors that came after Burn 0.13, by release.
#![allow(unused_imports, unused_variables)]

use super::operations::Results;
use burn::prelude::*;
use burn::tensor::activation::*;
use burn::tensor::module::*;
use burn::tensor::ops::*;
use burn::tensor::*;

pub fn all<B: Backend>(out: &mut Results<B>, x: &Tensor<B, 3>, matrix: &Tensor<B, 2>, kernels: &Tensor<B, 4>) {
    #[cfg(since_0_16)]
    of_0_16(out, x, kernels);
    #[cfg(since_0_18)]
    of_0_18(out, x, matrix);
    #[cfg(since_0_20)]
    of_0_20(out, x);
    #[cfg(since_0_21)]
    of_0_21(out, x, kernels);
    #[cfg(since_0_22)]
    of_0_22(out, x, matrix);
    #[cfg(all(since_0_20, not(since_0_22)))]
    linear_algebra(out, x);
}

#[cfg(since_0_16)]
fn of_0_16<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>, kernels: &Tensor<B, 4>) {
    let x = || input.clone();
    let [batch, length, _] = input.dims();
    let device = &input.device();
    let halves = || (x() * 9).int().float() / 2;
    out.put("rounding", halves().round() + halves().floor() * 10 + halves().ceil() * 100);
    out.put("remainder", x() % 0.3 + x().remainder_scalar(-0.4) + x().remainder(x().cos() * 0.4));
    out.put("integer_remainder", ((x() * 9).int() % 4 + (x() * 9).int().remainder_scalar(-3) * 4).float());
    out.put("later_activations", hard_sigmoid(x(), 0.7, 0.4) + softmin(x(), 2) + x().full_like(2));
    out.put("nan", Tensor::cat(vec![x().sqrt().is_nan().flatten(0, 2), x().sqrt().contains_nan()], 0).float());
    out.put("repeat_all", x().repeat(&[2, 1, 3]).repeat_dim(1, batch));
    out.put("movedim", x().movedim(vec![0, 1], vec![-1, 0]).movedim(0, 1));
    out.put("squeeze_dims", x().sum_dim(0).sum_dim(2).squeeze_dims::<1>(&[-1, 0]));
    out.put("unsqueeze_last", x().unsqueeze_dims::<5>(&[-1, -1]));
    out.put("split", Tensor::cat(x().split(4, 2).into_iter().rev().collect(), 2));
    out.put(
        "split_with_sizes",
        Tensor::cat(x().split_with_sizes(vec![1, length - 1], 1).into_iter().rev().collect(), 1),
    );
    out.put("cartesian_grid", Tensor::<B, 2, Int>::cartesian_grid::<_, 3>([length, 3], device).float());
    let data = TensorData::new(vec![1.5f32, -2.5, 3.0, 4.25], [2, 2]);
    let (floats, integers) =
        (Tensor::from_data(data.clone(), device), Tensor::from_data(data.convert::<i64>(), device));
    out.put("inferred_kinds", Tensor::<B, 2>::ones([2, 2], device) * floats + Tensor::<B, 2, Int>::float(integers));
    let known = Tensor::<B, 1, Int>::from_data([3, 1], device) * 2;
    let sizes: Vec<i64> = known.into_data().iter::<i64>().collect();
    out.put("known_values", x().narrow(2, sizes[1] as usize, sizes[0] as usize / 2));
    let volume = x().reshape([1, 1, batch, length, 6]);
    let weight = || kernels.clone().reshape([1, 1, 2, 2, 3]);
    out.put("conv3d", conv3d(volume.clone(), weight(), None, ConvOptions::new([1, 1, 2], [1, 0, 1], [1; 3], 1)));
    let options = ConvTransposeOptions::new([1, 2, 1], [0; 3], [0; 3], [1; 3], 1);
    out.put("conv_transpose3d", conv_transpose3d(volume, weight(), None, options));
    let picture = x().unsqueeze_dim::<4>(1);
    let offsets = picture.clone().slice([0..batch, 0..1, 1..length, 0..4]).repeat_dim(1, 12);
    let options = DeformConvOptions::new([1, 1], [0, 0], [1, 1], 1, 1);
    out.put("deform_conv2d", deform_conv2d(picture, offsets, kernels.clone(), None, None, options));
    #[cfg(not(since_0_17))]
    {
        out.put("slice_by_options", x().slice([None, Some((1, -1)), Some((-4, 100))]));
        out.put("slice_by_pairs", x().slice([(0, 1), (-3, -1)]));
    }
}

#[cfg(since_0_18)]
fn of_0_18<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>, matrix: &Tensor<B, 2>) {
    let x = || input.clone();
    let whole = || (x() * 20).int();
    let [batch, length, _] = input.dims();
    let device = &input.device();
    out.put("hyperbolic", x().tan() + x().sinh() * 2 + x().cosh() * 3);
    out.put("scalars_first", 1.0f32 - 2.0f32 * x() + 3.0f32 / (2.0f32 + x()));
    let (high, odd) = (|| x().greater_elem(0.2), || whole().bitwise_and(whole().ones_like()).bool());
    out.put("bool_logic", Tensor::cat(vec![high().bool_and(odd()), high().bool_or(odd())], 2).float());
    let bits = whole().bitwise_or(whole() * 3) + whole().bitwise_xor(whole().abs()) + whole().bitwise_not();
    out.put("bits", bits.float());
    let by = || whole().abs() % 3;
    out.put("shifts", (whole().bitwise_left_shift(by()) + whole().bitwise_right_shift(by())).float());
    let extremes = || (x() * 200).exp();
    out.put("finite", Tensor::cat(vec![extremes().is_inf(), extremes().is_finite()], 2).float());
    out.put("max_abs", x().max_abs_dim(1) + x().max_abs().unsqueeze());
    out.put("slice_macro", x().slice(s![.., -1, 1..=3]));
    out.put("slice_open", x().slice(s![.., ..-1, -4..]).slice(1..));
    out.put("slice_dim", x().slice_dim(1, 1..).slice_dim(2, ..=-2));
    out.put("slice_fill", x().slice_fill(s![.., 1.., 2..4], 9.0).slice_assign(s![.., .., 0], x().sum_dim(2)));
    out.put("roll", x().roll(&[1, -2], &[1, 2]).roll_dim(7, 0));
    out.put("one_hot", x().argmax(2).reshape([batch, length]).one_hot::<3>(7).float());
    out.put("one_hot_fill", (x() * 3).int().float().one_hot_fill::<4>(4, 2.0, -1.0, 1));
    out.put("linear", linear(x(), matrix.clone(), Some(matrix.clone().sum_dim(0).reshape([3]))));
    let counts = [Tensor::<B, 1, Int>::arange(0..length as i64, device), Tensor::arange(2..5, device)];
    let [rows, columns] = grid::meshgrid(&counts, grid::GridIndexing::Cartesian);
    out.put("meshgrid", (rows * 10 + columns).float());
    #[cfg(not(since_0_22))]
    {
        use linalg::*;
        let norms = vec![l0_norm(relu(x()), 2), l1_norm(x(), 2), l2_norm(x(), 2), lp_norm(x(), 3.0, 2)];
        out.put("norms", Tensor::cat(norms, 2) + min_abs_norm(x(), 2) + vector_norm(x(), Norm::LInf, 2));
        out.put("normalised", vector_normalize(x(), 2.0, 1, 0.9) + cosine_similarity(x(), x().exp(), -1, None));
    }
}

#[cfg(since_0_20)]
fn of_0_20<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let [batch, length, _] = input.dims();
    let inside = || x() * 0.9;
    out.put("inverses", inside().asin() + inside().acos() * 2 + x().atan() * 3 + x().asinh() * 4 + inside().atanh());
    out.put("angles", x().atan2(x().flip([2])) + (x() + 3).acosh());
    out.put("truncated", (x() * 4).trunc() + x().fmod_scalar(0.3) + x().fmod(x().cos() * -0.4) + x().square());
    let (high, low) = (|| x().greater_elem(0.2), || x().flip([1]).lower_elem(0.0));
    out.put("bool_signs", (high().bool_xor(low()).bool_or(high().equal(low()).bool_and(high()))).float());
    out.put("running", x().cumsum(1) + x().cumprod(2) * 2 + x().cummax(2) * 3 + x().cummin(2) * 4);
    out.put(
        "several_axes",
        x().sum_dims(&[0, -1]) + x().mean_dims(&[0, 2]) + x().max_dims(&[2, 0]) - x().min_dims(&[0, 2]),
    );
    out.put("negative_axes", x().sum_dim(-1).swap_dims(-1, 0).t().flatten::<2>(-2, -1));
    out.put("sum_dims_squeeze", x().sum_dims_squeeze::<1, _>(&[0, 2]));
    out.put("dot", x().flatten::<1>(0, 2).dot(x().exp().flatten(0, 2)));
    out.put("cross", x().narrow(2, 0, 3).cross(x().narrow(2, 3, 3), -1));
    out.put("steps", x().slice(s![..;-1, ..;2, 1..6;-2]));
    out.put("slices", x().slice([Slice::full(), Slice::new(-3, None, 1), Slice::from(1..4)]));
    out.put("assign_steps", x().slice_assign(s![.., ..;-1, 1..;2], x().narrow(2, 0, 3) * 3));
    out.put("take", x().take::<2, 4>(2, Tensor::from_ints([[5, 0], [1, 1]], &input.device())));
    out.put("unfold", x().unfold::<4, _>(1, 2, 1) + x().narrow(1, 1, length - 1).unsqueeze_dim(3));
    out.put("unfold_steps", x().unfold::<4, _>(2, 3, 2));
    out.put("gates", glu(x(), 2) + hard_swish(x() * 4).narrow(2, 0, 3));
    out.put("pad_modes", x().pad((2, 1, 1, 0), PadMode::Reflect).pad((0, 2, 0, 1), PadMode::Edge));
    out.put("integer_matmul", (x() * 5).int().matmul((x() * 3).int().transpose()).float());
    let picture = || x().unsqueeze_dim::<4>(1);
    let places = || x().reshape([batch, length, 3, 2]) * 1.3;
    let border = GridSampleOptions::default().with_padding_mode(GridSamplePaddingMode::Border).with_align_corners(true);
    out.put(
        "grid_sample",
        picture().grid_sample_2d(places(), InterpolateMode::Bilinear) + picture().grid_sample_2d(places(), border) * 2,
    );
    out.put("affine_grid", grid::affine_grid_2d(x().sum_dim(1).reshape([batch, 2, 3]), [batch, 1, length, 5]));
    #[cfg(not(since_0_21))]
    {
        let hidden = Tensor::<B, 4, Bool>::tril_mask([1, 1, length, length], 0, &input.device());
        out.put("attention", attention(picture(), picture().cos(), picture() * 2, Some(hidden)));
    }
}

#[cfg(all(since_0_20, not(since_0_22)))]
fn linear_algebra<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let rows = || x().sum_dim(1).squeeze_dim::<2>(1);
    out.put("diag", linalg::diag::<B, 3, 2, _>(x()) + linalg::trace::<B, 3, 2>(x()));
    out.put("outer", linalg::outer::<B, 2, 3, _>(rows(), rows().exp()));
    out.put("matvec", linalg::matvec(x(), rows()));
}

#[cfg(since_0_21)]
fn of_0_21<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>, kernels: &Tensor<B, 4>) {
    let x = || input.clone();
    let [batch, length, _] = input.dims();
    let device = &input.device();
    let picture = || x().unsqueeze_dim::<4>(1);
    out.put(
        "exponential_units",
        elu(x(), 0.7) + celu(x(), 0.5) * 2 + selu(x()) * 3 + gelu_approximate(x()) * 4 + softsign(x()),
    );
    out.put(
        "shrinks",
        hard_shrink(x(), 0.3) + soft_shrink(x(), 0.2) * 2 + shrink(x(), 0.4, 0.1) * 3 + thresholded_relu(x(), 0.5),
    );
    out.put("degrees", x().rad2deg() + (x() * 90).deg2rad());
    let (middle, at) = x().median_with_indices(1);
    out.put("median", middle + at.float() + x().median(2));
    out.put(
        "casts",
        (x() * 5).cast(IntDType::I32).cast(FloatDType::F32) + Tensor::ones([1, 1, 6], (device, DType::F32)),
    );
    out.put("pad_pairs", x().pad([(1, 0), (0, 0), (0, 2)], PadMode::Constant(2.0)).pad([(1, 1)], 0.5));
    let places = || Tensor::<B, 2, Int>::from_ints([[0, 1], [1, 0]], device);
    let rows = x().gather_nd::<2, 2>(places());
    out.put("scatter_nd", x().scatter_nd(places(), rows.exp(), IndexingUpdateOp::Add));
    let hidden =
        || Tensor::<B, 4, Bool>::tril_mask([1, 1, length, length], -1, device).expand([batch, 1, length, length]);
    let bias = picture().matmul(picture().transpose());
    let options = AttentionModuleOptions { scale: Some(0.9), softcap: Some(0.8), is_causal: false };
    out.put("attention", attention(picture(), picture().cos(), picture() * 2, Some(hidden()), Some(bias), options));
    let causal = AttentionModuleOptions { is_causal: true, ..Default::default() };
    out.put(
        "causal_attention",
        attention(picture().narrow(2, 1, length - 1), picture(), picture(), None, None, causal),
    );
    let options = InterpolateOptions::new(InterpolateMode::Bilinear).with_align_corners(false);
    #[cfg(not(since_0_22))]
    {
        out.put("half_pixel", interpolate(picture(), [7, 4], options));
        let options = PaddedConvOptions::asymmetric([1, 1], [1, 0], [0, 2], [1, 1], 1);
        out.put("asymmetric_conv", conv2d(picture(), kernels.clone(), None, options));
    }
    #[cfg(since_0_22)]
    {
        out.put("half_pixel", interpolate(picture(), options.with_scale_factor([2.0, 1.5])));
        let options = ConvOptions::new_with_padding([1, 1], [(1, 0), (0, 2)], [1, 1], 1);
        out.put("asymmetric_conv", conv2d(picture(), kernels.clone(), None, options));
    }
}

#[cfg(since_0_22)]
fn of_0_22<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>, matrix: &Tensor<B, 2>) {
    let x = || input.clone();
    let [batch, length, _] = input.dims();
    assert_shape!(input, [batch, _, 6]);
    let picture = || x().unsqueeze_dim::<4>(-3);
    let vector = |column| matrix.clone().select_dim::<1>(1, column);
    let bounded = relu6(x() * 9) + hardtanh(x(), -0.2, 0.4) + tanhshrink(x()) * 4 + threshold(x(), 0.1, 2.0);
    out.put("newest_activations", bounded + softplus_with_threshold(x(), 2.0, 0.5) + x().hypot(x().cos()));
    out.put(
        "scalar_comparisons",
        (x().greater_scalar(0.1) & !x().lower_equal_scalar(0.5) | x().lower_scalar(-0.7)).float(),
    );
    let places = x().reshape([batch, length, 3, 2]) * 1.3;
    out.put("nearest_samples", picture().grid_sample_2d(places, InterpolateMode::Nearest));
    out.put("argtopk", x().argtopk(2, 2).float());
    out.put("mask_select", x().mask_select(x().greater_equal_scalar(0.5)));
    out.put("einsum", einsum!("blw,wk->kbl", x(), matrix));
    out.put("layer_norm", layer_norm(x(), vector(0), Some(vector(-1)), 0.1));
    out.put("batch_norm", batch_norm(x().swap_dims(1, 2), vector(0), vector(1), vector(2), vector(0).exp(), 0.1));
    let best = || x().argmax(-1);
    let assigned = x().scatter(-1, best(), x().sum_dim(-1), IndexingUpdateOp::Assign);
    out.put("updates", assigned + x().scatter(2, best(), x().min_dim(2), IndexingUpdateOp::Mul));
    let options = || UnfoldOptions::new([1, 2], [1, 0], [1, 1]);
    out.put("fold4d", fold4d(unfold4d(picture(), [2, 3], options()), [length, 6], [2, 3], options()));
    out.put("adaptive_avg_pool3d", adaptive_avg_pool3d(x().unsqueeze::<5>(), [3, 3, 4]));
}
