// The methods of a tensor that are made of others.

impl Tensor {
    fn square(self) -> _ { self * self }
    fn dot(self, other: _) -> _ { (self * other).sum() }
    fn hypot(self, other: _) -> _ { (self * self + other * other).sqrt() }
    fn deg2rad(self) -> _ { self * 0.017453292519943295 }
    fn rad2deg(self) -> _ { self * 57.29577951308232 }
    fn bitwise_not(self) -> _ { -self - 1 }
    fn is_finite(self) -> _ { self.abs().lower_elem(f32::INFINITY) }

    #[until(21)]
    fn contains_nan(self) -> _ { self.sum().is_nan() }
    #[since(22)]
    fn contains_nan(self) -> _ { self.is_nan().any() }

    fn is_close(self, other: _, rtol: Option<f64>, atol: Option<f64>) -> _ {
        let is_near = (self - other).abs().lower_equal(other.abs() * rtol.unwrap_or(1e-5) + atol.unwrap_or(1e-8));
        #[since(18)]
        let is_near = is_near.bool_and(other.is_finite()).bool_or(self.equal(other));
        is_near
    }

    fn all_close(self, other: _, rtol: Option<f64>, atol: Option<f64>) -> bool {
        self.is_close(other, rtol, atol).all().into_scalar()
    }

    fn max_abs(self) -> _ { self.abs().max() }
    fn max_abs_dim(self, dim: _) -> _ { self.abs().max_dim(dim) }
    fn max_abs_dims(self, dims: _) -> _ { if dims.is_empty() { self } else { self.abs().max_dims(dims) } }
    fn max_dim_with_indices(self, dim: _) -> _ { (self.max_dim(dim), self.argmax(dim)) }
    fn min_dim_with_indices(self, dim: _) -> _ { (self.min_dim(dim), self.argmin(dim)) }
    fn sum_dims_squeeze(self, dims: _) -> _ { self.sum_dims(dims).squeeze_dims(dims) }
    fn var_mean(self, dim: _) -> _ { (self.var(dim), self.mean_dim(dim)) }
    fn var_mean_bias(self, dim: _) -> _ { (self.var_bias(dim), self.mean_dim(dim)) }
    fn median(self, dim: _) -> _ { self.median_with_indices(dim).0 }

    /// Of an even number of values, it is the lower one.
    fn median_with_indices(self, dim: _) -> _ {
        let (values, indices) = self.sort_with_indices(dim);
        let middle = (size_of_axis(self, dim) - 1) / 2;
        (values.narrow(dim, middle, 1), indices.narrow(dim, middle, 1))
    }

    fn cov(self, dim: _, correction: usize) -> _ {
        let deviations = (self - self.mean_dim(dim)).swap_dims(dim, 0);
        deviations.transpose().matmul(deviations) / (size_of_axis(self, dim) - correction)
    }

    fn cross(self, other: _, dim: _) -> _ {
        let (next, last) = (Tensor::from_ints([1, 2, 0]), Tensor::from_ints([2, 0, 1]));
        self.select(dim, next) * other.select(dim, last) - self.select(dim, last) * other.select(dim, next)
    }

    fn roll(self, shifts: _, dims: _) -> _ {
        shifts.iter().zip(dims.iter()).fold(self, |rolled, (shift, dim)| rolled.roll_dim(shift, dim))
    }

    fn select_dim(self, dim: _, index: _) -> _ { self.slice_dim(dim, index).squeeze_dim(dim) }
    fn mask_select(self, mask: _) -> _ { self.reshape([-1]).select(0, mask.reshape([-1]).argwhere().reshape([-1])) }

    fn nonzero(self) -> _ {
        let rows = self.argwhere();
        (0..self.rank()).map(|axis| rows.narrow(1, axis, 1).squeeze_dim(1)).collect::<Vec<_>>()
    }

    fn cartesian_grid(shape: _) -> _ {
        let counts = shape.to_vec().iter().map(|size| Tensor::arange(0..size)).collect::<Vec<_>>();
        meshgrid_stack(counts, IndexPos::Last)
    }

    #[until(19)]
    fn grid_sample_2d(self, grid: Tensor<4>, mode: InterpolateMode) -> Tensor<4> {
        let options = GridSampleOptions { mode, padding_mode: GridSamplePaddingMode::Border, align_corners: true };
        sample_grid(self, grid, options)
    }

    #[since(20)]
    fn grid_sample_2d(self, grid: Tensor<4>, options: _) -> Tensor<4> { sample_grid(self, grid, options.into()) }
}

fn size_of_axis(x: _, dim: _) -> usize {
    let sizes = x.dims();
    sizes[(dim as i64).rem_euclid(sizes.len() as i64) as usize]
}

fn sample_grid(x: Tensor<4>, grid: Tensor<4>, options: GridSampleOptions) -> Tensor<4> {
    let mode = options.mode.word_of_sketches();
    #[until(21)]
    if mode != "linear" {
        intrinsic::refuse_operation("before Burn 0.22, grid_sample_2d is followed only where it is bilinear");
    }
    let padding = match options.padding_mode {
        GridSamplePaddingMode::Zeros => "zeros",
        GridSamplePaddingMode::Border => "border",
        GridSamplePaddingMode::Reflection => "reflection",
    };
    intrinsic::word("grid_sample_2d", (x, grid), (
        ("mode", mode), ("padding", padding), ("align_corners", options.align_corners),
    ))
}

// `activation`

fn prelu(x: _, alpha: Tensor<1>) -> _ { intrinsic::word("prelu", (x, alpha)) }
fn relu6(x: _) -> _ { x.clamp(0.0, 6.0) }
fn hardtanh(x: _, least: f64, most: f64) -> _ { x.clamp(least, most) }
fn tanhshrink(x: _) -> _ { x - x.tanh() }
fn threshold(x: _, limit: f64, value: f64) -> _ { x.mask_fill(x.lower_equal_elem(limit), value) }

fn softplus_with_threshold(x: _, beta: f64, limit: f64) -> _ {
    activation::softplus(x, beta).mask_where((x * beta).greater_elem(limit), x)
}

// `loss`

fn cross_entropy_with_logits(logits: _, targets: _) -> Tensor<1> {
    -(activation::log_softmax(logits, -1) * targets).sum_dim(-1).mean()
}

// `linalg`

enum Norm { L0, L1, L2, LInf, LNegInf, Lp(f64) }

impl Norm {
    fn from(order: _) -> Self {
        match order as f64 {
            2147483647.0 | 4294967295.0 => Norm::LInf,
            -2147483648.0 => Norm::LNegInf,
            exponent => Norm::Lp(exponent),
        }
    }

    fn to_exponent(self) -> f64 {
        match self {
            Norm::L0 => 0.0,
            Norm::L1 => 1.0,
            Norm::L2 => 2.0,
            Norm::LInf => f64::INFINITY,
            Norm::LNegInf => f64::NEG_INFINITY,
            Norm::Lp(exponent) => exponent,
        }
    }
}

fn lp_norm_dims(x: _, exponent: f64, dims: _) -> _ {
    if exponent == 0.0 {
        x.zeros_like().mask_fill(x.not_equal_elem(0), 1).sum_dims(dims)
    } else if exponent == 1.0 {
        x.abs().sum_dims(dims)
    } else if exponent == 2.0 {
        (x * x).sum_dims(dims).sqrt()
    } else if exponent == f64::INFINITY {
        x.abs().max_dims(dims)
    } else if exponent == f64::NEG_INFINITY {
        x.abs().min_dims(dims)
    } else {
        x.abs().powf_scalar(exponent).sum_dims(dims).powf_scalar(1.0 / exponent)
    }
}

fn lp_norm(x: _, exponent: f64, dim: _) -> _ { lp_norm_dims(x, exponent, [dim]) }
fn l0_norm(x: _, dim: _) -> _ { lp_norm(x, 0.0, dim) }
fn l1_norm(x: _, dim: _) -> _ { lp_norm(x, 1.0, dim) }
fn l2_norm(x: _, dim: _) -> _ { lp_norm(x, 2.0, dim) }
fn max_abs_norm(x: _, dim: _) -> _ { lp_norm(x, f64::INFINITY, dim) }
fn min_abs_norm(x: _, dim: _) -> _ { lp_norm(x, f64::NEG_INFINITY, dim) }
fn l0_norm_dims(x: _, dims: _) -> _ { lp_norm_dims(x, 0.0, dims) }
fn l1_norm_dims(x: _, dims: _) -> _ { lp_norm_dims(x, 1.0, dims) }
fn l2_norm_dims(x: _, dims: _) -> _ { lp_norm_dims(x, 2.0, dims) }
fn max_abs_norm_dims(x: _, dims: _) -> _ { lp_norm_dims(x, f64::INFINITY, dims) }
fn min_abs_norm_dims(x: _, dims: _) -> _ { lp_norm_dims(x, f64::NEG_INFINITY, dims) }
fn vector_norm(x: _, norm: _, dim: _) -> _ { vector_norm_dims(x, norm, [dim]) }
fn vector_normalize(x: _, norm: _, dim: _, least: _) -> _ { x / vector_norm(x, norm, dim).clamp_min(least) }

fn vector_norm_dims(x: _, norm: _, dims: _) -> _ {
    let norm: Norm = norm.into();
    lp_norm_dims(x, norm.to_exponent(), dims)
}

fn cosine_similarity(one: _, other: _, dim: _, least: Option<_>) -> _ {
    #[until(20)]
    let least = least.unwrap_or(1e-8);
    #[since(21)]
    let least = least.unwrap_or(f32::MIN_POSITIVE);
    let length = |x| l2_norm(x, dim).clamp_min(least);
    #[until(21)]
    return (one * other).sum_dim(dim) / (length(one) * length(other));
    (one / length(one) * (other / length(other))).sum_dim(dim)
}

fn diag(x: _) -> _ {
    let (rows, columns) = (size_of_axis(x, -2), size_of_axis(x, -1));
    x.flatten(-2, -1).select(-1, Tensor::arange(0..rows.min(columns)) * (columns + 1))
}

fn trace(x: _) -> _ { diag(x).sum_dim(-1) }
fn matvec(matrix: _, vector: _) -> _ { matrix.matmul(vector.unsqueeze_dim(-1)).squeeze_dim(-1) }
fn outer(left: _, right: _) -> _ { outer_dim(left, right, -1) }

fn outer_dim(left: _, right: _, dim: _) -> _ {
    let axis = (dim as i64).rem_euclid(left.rank() as i64);
    left.unsqueeze_dim(axis + 1) * right.unsqueeze_dim(axis)
}

// `grid`

enum GridIndexing { Matrix, Cartesian }
enum GridSparsity { Dense, Sparse }
enum IndexPos { First, Last }

struct GridOptions { indexing: GridIndexing, sparsity: GridSparsity }

impl GridOptions {
    fn new(indexing: GridIndexing, sparsity: GridSparsity) -> Self { Self { indexing, sparsity } }
    fn default() -> Self { Self::new(GridIndexing::Matrix, GridSparsity::Dense) }

    fn from(choice: _) -> Self {
        match choice {
            GridIndexing::Cartesian => Self::new(choice, GridSparsity::Dense),
            GridSparsity::Sparse => Self::new(GridIndexing::Matrix, choice),
            _ => Self::default(),
        }
    }
}

fn meshgrid(vectors: _, options: _) -> _ {
    let options: GridOptions = options.into();
    let sizes = vectors.iter().map(|vector| vector.dims()[0]).collect::<Vec<_>>();
    let mut grids = vec![];
    for axis in 0..sizes.len() {
        let mut shape = vec![1; sizes.len()];
        shape[axis] = -1;
        let mut grid = vectors[axis].reshape(shape);
        if let GridSparsity::Dense = options.sparsity {
            grid = grid.expand(sizes);
        }
        if matches!(options.indexing, GridIndexing::Cartesian) && sizes.len() > 1 {
            grid = grid.swap_dims(0, 1);
        }
        grids.push(grid);
    }
    grids
}

fn meshgrid_stack(vectors: _, position: IndexPos) -> _ {
    let axis = if let IndexPos::First = position { 0 } else { vectors.len() };
    Tensor::stack(meshgrid(vectors, GridOptions::default()), axis)
}

/// The corners of the grid are at -1 and 1.
fn affine_grid_2d(transform: Tensor<3>, sizes: _) -> Tensor<4> {
    let (height, width) = (sizes[2], sizes[3]);
    let spread = |count| Tensor::arange(0..count).float() * 2 / (count - 1) - 1;
    let rows = spread(height).unsqueeze_dim(1).expand([height, width]);
    let points = Tensor::stack([spread(width).expand([height, width]), rows, rows.ones_like()], 2);
    points.unsqueeze_dim(0).matmul(transform.transpose().unsqueeze_dim(1))
}
