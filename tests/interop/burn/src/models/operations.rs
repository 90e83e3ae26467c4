//! The operations on tensors, as each release spells them. The first two axes of the input may have any size.

use super::later_operations;
use burn::module::Param;
use burn::prelude::*;
use burn::tensor::activation::*;
use burn::tensor::module::*;
use burn::tensor::ops::*;
#[cfg(not(since_0_14))]
use burn::tensor::Data as TensorData;
#[cfg(since_0_20)]
use burn::tensor::IndexingUpdateOp;

/// Up to 0.16, NdArray panics at the largest values of any axis but the last.
const INNER: usize = if cfg!(since_0_17) { 1 } else { 2 };

/// Each result under its name.
pub struct Results<B: Backend>(pub Vec<(&'static str, Tensor<B, 1>)>);

impl<B: Backend> Results<B> {
    /// The shape goes with the values, so that a wrong one shows.
    pub fn put<const D: usize>(&mut self, name: &'static str, tensor: Tensor<B, D>) {
        let sizes = Tensor::<B, 1, Int>::from_ints(tensor.dims().map(|size| size as i32), &tensor.device());
        self.0.push((name, Tensor::cat(vec![tensor.reshape([-1]), sizes.float() / 16], 0)));
    }
}

#[derive(Module, Debug)]
pub struct Operations<B: Backend> {
    bias: Param<Tensor<B, 1>>,
    matrix: Param<Tensor<B, 2>>,
    kernels: Param<Tensor<B, 4>>,
}

impl<B: Backend> Operations<B> {
    pub fn new(device: &Device<B>) -> Self {
        let noise = burn::tensor::Distribution::Normal(0.0, 1.0);
        Self {
            bias: Param::from_tensor(Tensor::random([6], noise, device) * 0.1),
            matrix: Param::from_tensor(Tensor::<B, 1>::ones([18], device).reshape([6, 3])),
            kernels: Param::from_tensor(Tensor::zeros(Shape::new([2, 1, 2, 3]), device)),
        }
    }

    /// The last axis of the input has 6 entries.
    pub fn forward(&self, input: Tensor<B, 3>) -> Vec<(&'static str, Tensor<B, 1>)> {
        let x = input + self.bias.val().unsqueeze() * 0.001;
        let mut out = Results(vec![]);
        arithmetic(&mut out, &x);
        logic(&mut out, &x);
        reductions(&mut out, &x);
        layout(&mut out, &x);
        parts(&mut out, &x);
        creation(&mut out, &x);
        self.layers(&mut out, &x);
        later_operations::all(&mut out, &x, &self.matrix.val(), &self.kernels.val());
        out.0
    }

    fn layers(&self, out: &mut Results<B>, input: &Tensor<B, 3>) {
        let x = || input.clone();
        let [batch, length, _] = input.dims();
        let picture = || x().unsqueeze_dim::<4>(1);
        let kernels = || self.kernels.val();
        let two = || Some(self.bias.val().narrow(0, 1, 2));
        out.put("matmul", x().matmul(self.matrix.val().unsqueeze()));
        out.put("embedding", embedding(self.matrix.val(), x().argmax(2).reshape([batch, length])));
        out.put("conv2d", conv2d(picture(), kernels(), two(), ConvOptions::new([1, 2], [1, 0], [1, 1], 1)));
        let row = || x().reshape([batch * length, 1, 6]);
        out.put("conv1d", conv1d(row(), kernels().reshape([4, 1, 3]), None, ConvOptions::new([1], [2], [2], 1)));
        let options = ConvTransposeOptions::new([2, 2], [0, 1], [1, 0], [1, 1], 1);
        out.put("conv_transpose2d", conv_transpose2d(picture(), kernels().swap_dims(0, 1), two(), options));
        let options = ConvTransposeOptions::new([2], [1], [0], [1], 1);
        out.put("conv_transpose1d", conv_transpose1d(row(), kernels().reshape([1, 4, 3]), None, options));
        out.put("unfold4d", unfold4d(picture(), [2, 3], UnfoldOptions::new([1, 2], [1, 0], [1, 1])));
        out.put("adaptive_avg_pool2d", adaptive_avg_pool2d(picture(), [3, 4]));
        out.put("adaptive_to_more", adaptive_avg_pool2d(picture(), [7, 3]));
        out.put("adaptive_avg_pool1d", adaptive_avg_pool1d(x().swap_dims(1, 2), 3));
        #[cfg(not(since_0_20))]
        {
            out.put("max_pool2d", max_pool2d(picture(), [2, 3], [1, 2], [1, 1], [1, 1]));
            out.put("max_pool1d", max_pool1d(x(), 2, 1, 0, 2));
            out.put("avg_pool2d", avg_pool2d(picture(), [2, 3], [2, 1], [1, 1], false));
            out.put("avg_pool1d", avg_pool1d(x(), 3, 2, 1, true));
        }
        #[cfg(all(since_0_20, not(since_0_22)))]
        {
            out.put("max_pool2d", max_pool2d(picture(), [2, 3], [1, 2], [1, 0], [1, 1], true));
            out.put("max_pool1d", max_pool1d(x(), 2, 1, 0, 2, false));
            out.put("avg_pool2d", avg_pool2d(picture(), [2, 3], [2, 2], [1, 0], false, true));
            out.put("avg_pool1d", avg_pool1d(x(), 3, 2, 1, true, false));
        }
        #[cfg(since_0_22)]
        {
            let options = MaxPoolOptions::new([2, 3]).with_padding_pairs([(1, 0), (0, 1)]).with_ceil_mode(true);
            out.put("max_pool2d", max_pool2d(picture(), options));
            out.put("max_pool1d", max_pool1d(x(), MaxPoolOptions::new([2]).with_stride([1]).with_dilation([2])));
            let options = AvgPoolOptions::new([2, 3]).with_padding_pairs([(0, 1), (2, 1)]);
            out.put("avg_pool2d", avg_pool2d(picture(), options.with_count_include_pad(false)));
            out.put("avg_pool1d", avg_pool1d(x(), AvgPoolOptions::new([3]).with_stride([2]).with_padding([1])));
        }
        let modes = [
            ("nearest", InterpolateMode::Nearest),
            ("bilinear", InterpolateMode::Bilinear),
            ("bicubic", InterpolateMode::Bicubic),
        ];
        for (name, mode) in modes {
            #[cfg(not(since_0_22))]
            out.put(name, interpolate(picture(), [length * 2, 9], InterpolateOptions::new(mode)));
            #[cfg(since_0_22)]
            out.put(name, interpolate(picture(), InterpolateOptions::new(mode).with_output_size([length * 2, 9])));
        }
    }
}

fn arithmetic<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let positive = || x().abs() + 0.5;
    let whole = || (x() * 9).int();
    out.put("signs", -(x() * x() - x() / positive() + 2) * 0.5 / 3);
    out.put(
        "methods",
        x().add(x()).sub_scalar(1).mul(x()).div(positive()).add_scalar(0.5).mul_scalar(2).div_scalar(3).neg(),
    );
    out.put("by_size", x() / input.dims()[1] as i32 + input.shape().num_elements() as i64);
    out.put("unary", x().exp() + positive().log() + x().abs().log1p() + positive().sqrt() + positive().recip());
    out.put("waves", x().sin() + x().cos() * 2 + x().tanh() * 3 + x().sign());
    out.put("powers", positive().powf(x()) + positive().powf_scalar(1.5) + x().powi_scalar(3));
    out.put("clamps", x().clamp(-0.5, 0.25) + x().clamp_min(0.1) * 2 + x().clamp_max(-0.1) * 4);
    out.put("pairs", x().max_pair(x().cos() - 0.8) + x().min_pair(x().neg()) * 2);
    out.put("integers", (whole() * 3 / 2 - whole().abs() + whole().clamp(-2, 4) + whole().sign() + 1).float());
    out.put("integer_scalars", (whole().mul_scalar(2.7) + whole().div_scalar(-2) + whole().powi_scalar(2)).float());
    out.put("activations", relu(x()) + gelu(x()) * 2 + sigmoid(x()) * 3 + silu(x()) * 4 + mish(x()) * 5 + tanh(x()));
    out.put("more_activations", leaky_relu(x(), 0.2) + softplus(x(), 2.0) * 2 + log_sigmoid(x()) * 3);
    out.put("softmaxes", softmax(x(), INNER) + log_softmax(x(), 2) + quiet_softmax(x(), 2) * 3);
    out.put("prelu", prelu(x().swap_dims(1, 2), Tensor::from_floats([0.1, 0.2, 0.3, 0.4, 0.5, 0.6], &input.device())));
    #[cfg(not(since_0_22))]
    out.put("read_back", x() / x().max().into_scalar());
    #[cfg(since_0_22)]
    out.put("read_back", x() / x().max().into_scalar::<f32>());
    let mut changed = x().to_device(&input.device()).detach().set_require_grad(false);
    changed.inplace(|tensor| tensor.exp());
    out.put("in_place", Tensor::<B, 3>::from_data(changed.into_data(), &input.device()));
}

fn logic<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let whole = || (x() * 3).int();
    let [_, length, width] = input.dims();
    let device = &input.device();
    let masks = [
        x().greater(x().cos() - 0.9),
        x().lower(x().sin()),
        whole().greater_equal(whole().neg()),
        whole().lower_equal(whole() * 2),
        whole().equal(whole().abs()),
        whole().not_equal(whole().sign()),
        x().greater_elem(0.3),
        x().lower_elem(-0.3).bool_not(),
        whole().greater_equal_elem(1),
        whole().lower_equal_elem(-1),
        whole().equal_elem(0),
        whole().not_equal_elem(2),
        whole().bool(),
        x().is_close(x().sin(), Some(0.01), None),
    ];
    out.put("comparisons", Tensor::cat(masks.to_vec(), 2).float());
    let high = || x().greater_elem(0.8);
    out.put("any", Tensor::cat(vec![high().any_dim(2), high().bool_not().all_dim(2), whole().all_dim(2)], 2).float());
    out.put("all", Tensor::cat(vec![high().any(), high().all(), x().all()], 0).int().float());
    out.put("mask_fill", softmax(x().mask_fill(high(), f32::NEG_INFINITY), 2));
    out.put("mask_where", x().mask_where(high(), x() * 5) + whole().mask_fill(high(), 7).float());
    let above = Tensor::<B, 2, Bool>::tril_mask([length, width], 1, device).unsqueeze();
    out.put("tril_mask", x().mask_fill(above, 3.0));
    out.put("triu_mask", Tensor::<B, 3, Bool>::triu_mask([5, length, width], -1, device).float());
    out.put("diag_mask", Tensor::<B, 2, Bool>::diag_mask([length, length], 1, device).float());
    out.put("triangles", x().triu(1) + x().tril(-1) * 2 + whole().tril(0).float());
    out.put("argwhere", high().argwhere().float());
    out.put("nonzero", Tensor::cat(high().nonzero(), 0).float());
}

fn reductions<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let whole = || (x() * 9).int();
    out.put("over_all", Tensor::cat(vec![x().sum(), x().mean(), x().max(), x().min(), (x() * 0.1 + 1).prod()], 0));
    let along = vec![x().sum_dim(1), x().mean_dim(1), x().abs().prod_dim(1)];
    out.put("along", Tensor::cat(along, 1));
    out.put("extremes", x().max_dim(INNER) + x().min_dim(INNER) * 2 + whole().max_dim(INNER).float());
    let along = vec![whole().sum_dim(1), whole().mean_dim(1), x().argmax(1), x().argmin(1)];
    out.put("of_integers", Tensor::cat(along, 1).float());
    let ((most, at), (least, other)) = (x().max_dim_with_indices(2), x().min_dim_with_indices(2));
    out.put("with_indices", most + least * 2 + (at + other * 6).float());
    let ((variance, mean), (biased, _)) = (x().var_mean(1), x().var_mean_bias(1));
    out.put("variances", Tensor::cat(vec![x().var(1), x().var_bias(1), variance, mean, biased], 1));
    out.put("cov", x().flatten::<2>(0, 1).cov(0, 1));
    out.put(
        "sorted",
        x().sort(1) + x().sort_descending(2) * 2 + (x().argsort(2) + x().argsort_descending(1) * 6).float(),
    );
    let ((up, ups), (down, downs)) = (x().sort_with_indices(0), x().sort_descending_with_indices(2));
    out.put("sorted_with_indices", up + down * 2 + (ups + downs * 3).float());
    let (top, places) = x().topk_with_indices(2, 2);
    out.put("topk", top + places.float() + x().topk(2, 2));
}

#[cfg(not(since_0_14))]
fn tiled<B: Backend, const D: usize>(x: Tensor<B, D>, dim: usize, times: usize) -> Tensor<B, D> {
    x.repeat(dim, times)
}

#[cfg(since_0_14)]
fn tiled<B: Backend, const D: usize>(x: Tensor<B, D>, dim: usize, times: usize) -> Tensor<B, D> {
    x.repeat_dim(dim, times)
}

fn layout<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let [batch, length, width] = input.dims();
    out.put("reshape", x().reshape([batch, 2, length, width / 2]).swap_dims(1, 2));
    out.put("reshape_inferred", x().reshape([0, -1, 2]).transpose());
    out.put("reshape_to_shape", x().transpose().reshape::<3, _>(input.shape()));
    out.put("flatten", x().permute([2, 0, 1]).flatten::<2>(1, 2).transpose());
    out.put("flip", x().flip([1, -1]));
    out.put("unsqueeze", x().unsqueeze::<5>());
    out.put("unsqueeze_dims", x().unsqueeze_dims::<5>(&[0, -1]));
    #[cfg(not(since_0_19))]
    out.put("squeeze", x().sum_dim(1).squeeze::<2>(1));
    #[cfg(since_0_19)]
    {
        out.put("squeeze_dim", x().sum_dim(1).squeeze_dim::<2>(1));
        let squeezed = x().sum_dim(2).squeeze() * 2;
        out.put("squeeze", x().mean_dim(2).reshape([batch, length]).add(squeezed));
    }
    out.put("expand", x().sum_dim(1).expand([2, batch, length, width]));
    out.put("expand_kept", x().sum_dim(2).expand([-1, -1, 3]));
    let row: Tensor<B, 1> = x().sum_dim(0).sum_dim(1).reshape([width]);
    out.put("repeat", tiled(row.clone().unsqueeze(), 1, length) + x());
    out.put("inferred_later", row.unsqueeze().exp().mul_scalar(0.1).swap_dims(0, 1) * x());
    out.put("cat", Tensor::cat(vec![x(), x() * 2, x().sum_dim(1)], 1));
    out.put("stack", Tensor::stack::<4>(vec![x(), x().exp()], 2));
    let weighted = |parts: Vec<Tensor<B, 3>>| Tensor::cat(parts.into_iter().rev().collect(), 2);
    out.put("chunk", weighted(x().chunk(3, 2)));
    out.put("chunk_unevenly", weighted(x().narrow(2, 0, 5).chunk(2, 2)));
    out.put("iter_dim", weighted(x().iter_dim(2).collect()));
    #[cfg(not(since_0_16))]
    out.put("pad", x().pad((1, 2, 0, 1), burn::tensor::ElementConversion::elem(0.5)));
    #[cfg(since_0_16)]
    out.put("pad", x().pad((1, 2, 0, length), 0.5));
}

fn parts<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let [batch, length, width] = input.dims();
    let device = &input.device();
    out.put("slice", x().slice([0..batch, 1..length, 2..5]));
    out.put("slice_last", x().slice([0..batch, length - 1..length]).reshape([batch, width]));
    out.put("narrow", x().narrow(1, 1, length - 2).narrow(2, 4, 2));
    let inner = x().slice([0..batch, 0..length - 2, 0..3]) * 4;
    out.put("slice_assign", x().slice_assign([0..batch, 1..length - 1, 2..5], inner));
    let mut filled = Tensor::zeros([batch, length, 3], device);
    for column in 0..3 {
        filled = filled.slice_assign([0..batch, 0..length, column..column + 1], x().narrow(2, column * 2, 1));
    }
    out.put("filled_in_turn", filled);
    let picks = || Tensor::from_ints([4, 0, 4], device);
    out.put("select", x().select(2, picks()));
    let order = || x().argsort(2).narrow(2, 0, 3) / 2;
    out.put("gather", x().gather(2, order()));
    let three = || x().narrow(2, 0, 3) * 3;
    #[cfg(not(since_0_20))]
    out.put("scatter", x().scatter(2, order(), three()).select_assign(2, picks(), three()));
    #[cfg(since_0_20)]
    out.put(
        "scatter",
        x().scatter(2, order(), three(), IndexingUpdateOp::Add).select_assign(
            2,
            picks(),
            three(),
            IndexingUpdateOp::Add,
        ),
    );
    #[cfg(not(since_0_17))]
    out.put("one_hot_row", Tensor::<B, 3>::one_hot(2, 6, device) + x());
    #[cfg(all(since_0_16, not(since_0_17)))]
    out.put("one_hot", x().argmax(2).reshape([batch * length]).one_hot(7).float());
}

fn creation<B: Backend>(out: &mut Results<B>, input: &Tensor<B, 3>) {
    let x = || input.clone();
    let [batch, length, width] = input.dims();
    let device = &input.device();
    let halves = Tensor::full([batch, 1, width], 2.5, device) / 2;
    out.put("full", x() + halves + Tensor::ones(input.shape(), device) + x().ones_like() - x().zeros_like());
    let halves = Tensor::full([batch, length, 1], 7, device) / 2;
    out.put("full_of_integers", (x().argmax(2) + halves).float());
    out.put("arange", Tensor::<B, 1, Int>::arange(2..length as i64 + 3, device).float());
    out.put("arange_step", Tensor::<B, 1, Int>::arange_step(1..length as i64 * 3, 4, device).float());
    out.put("eye", Tensor::<B, 2>::eye(length, device).unsqueeze().matmul(x()));
    out.put("from_floats", Tensor::<B, 2>::from_floats([[1.0, -2.5, 0.1], [4.0, 1e-3, 6.0]], device));
    out.put("from_ints", Tensor::<B, 2, Int>::from_ints([[1, -2], [3, 4]], device).float());
    out.put("from_bool", Tensor::<B, 1, Bool>::from_bool(TensorData::from([true, false, true]), device).float());
    let table: Vec<f32> = (0..12).map(|index| (index as f32 * 0.3).sin()).collect();
    out.put("from_data", Tensor::<B, 2>::from_floats(TensorData::new(table, Shape::new([3, 4])), device));
}
