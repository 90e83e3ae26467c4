#include "core/codegen/helpers.h"

#include <set>

namespace ember::codegen {
namespace {

constexpr std::pair<std::string_view, std::string_view> helpers[] = {
    {"position", R"(
/// The place on an axis for an index that counts from the end if it is negative.
fn position(index: i64, length: usize) -> usize {
    let length = length as i64;
    let index = if index < 0 { index + length } else { index };
    index.clamp(0, length) as usize
})"},
    {"wrap_indices", R"(
/// Turns the indices that count from the end of an axis into those that Burn takes.
fn wrap_indices<B: Backend, const D: usize>(
    indices: Tensor<B, D, Int>,
    length: usize,
) -> Tensor<B, D, Int> {
    let from_end = indices.clone().lower_elem(0).int();
    indices + from_end * length as i64
})"},
    {"replace_where", R"(
/// As `mask_where`, which on Burn 0.14's CPU backend gives NaN where either value is infinite.
fn replace_where<B: Backend, const D: usize>(
    tensor: Tensor<B, D>,
    mask: Tensor<B, D, Bool>,
    values: Tensor<B, D>,
) -> Tensor<B, D> {
    tensor.mask_fill(mask.clone(), 0.0) + values.mask_fill(mask.bool_not(), 0.0)
})"},
    {"larger_of", R"(
/// As `max_pair`, which on Burn 0.14's CPU backend gives NaN where either value is infinite.
fn larger_of<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>) -> Tensor<B, D> {
    let drops_a = a.clone().lower(b.clone());
    let drops_b = a.clone().greater_equal(b.clone());
    a.mask_fill(drops_a, 0.0) + b.mask_fill(drops_b, 0.0)
})"},
    {"smaller_of", R"(
/// As `min_pair`, which on Burn 0.14's CPU backend gives NaN where either value is infinite.
fn smaller_of<B: Backend, const D: usize>(a: Tensor<B, D>, b: Tensor<B, D>) -> Tensor<B, D> {
    let drops_a = a.clone().greater(b.clone());
    let drops_b = a.clone().lower_equal(b.clone());
    a.mask_fill(drops_a, 0.0) + b.mask_fill(drops_b, 0.0)
})"},
    {"determinants", R"(
/// Of each matrix, by Gaussian elimination with the largest pivot of each column.
fn determinants<B: Backend>(mut matrices: Tensor<B, 3>) -> Tensor<B, 1> {
    let device = matrices.device();
    let [count, order, _] = matrices.dims();
    let mut product = Tensor::<B, 3>::ones([count, 1, 1], &device);
    for size in (2..=order).rev() {
        let best = matrices.clone().narrow(2, 0, 1).abs().argmax(1);
        let row = matrices.clone().gather(1, best.clone().expand([count, 1, size]));
        let pivot = row.clone().narrow(2, 0, 1);
        // Each row that the best one passes on its way to the top turns the sign.
        product = product * pivot.clone() * ((best.clone() % 2).float() * -2.0 + 1.0);
        let places = Tensor::<B, 1, Int>::arange(0..size as i64 - 1, &device);
        let places = places.reshape([1, size - 1, 1]);
        let others = places.clone() + places.greater_equal(best).int();
        let rest = matrices.gather(1, others.expand([count, size - 1, size]));
        let divisor = pivot.clone().mask_fill(pivot.equal_elem(0.0), 1.0);
        let factors = rest.clone().narrow(2, 0, 1) / divisor;
        matrices = (rest - factors * row).narrow(2, 1, size - 1);
    }
    (product * matrices).reshape([count])
})"},
    {"suppress_boxes", R"(
/// The batch, the class and the number of each box that no better one overlaps by more than
/// `most_overlap`. A box is given by two opposite corners.
fn suppress_boxes<B: Backend>(
    boxes: Tensor<B, 3>,
    scores: Tensor<B, 3>,
    most_per_class: i64,
    most_overlap: f32,
    score_to_exceed: f32,
) -> Tensor<B, 2, Int> {
    let device = boxes.device();
    let [_, classes, count] = scores.dims();
    let corners: Vec<f32> = boxes.into_data().iter::<f32>().collect();
    let scores: Vec<f32> = scores.into_data().iter::<f32>().collect();
    let overlap = |one: usize, other: usize| {
        let (a, b) = (&corners[one * 4..], &corners[other * 4..]);
        let area = |of: &[f32]| ((of[2] - of[0]) * (of[3] - of[1])).abs();
        let shared = |axis: usize| {
            let start = a[axis].min(a[axis + 2]).max(b[axis].min(b[axis + 2]));
            let end = a[axis].max(a[axis + 2]).min(b[axis].max(b[axis + 2]));
            (end - start).max(0.0)
        };
        let both = shared(0) * shared(1);
        both / (area(a) + area(b) - both)
    };
    let mut chosen = Vec::new();
    for (row, scores) in scores.chunks(count.max(1)).enumerate() {
        let (batch, class) = (row / classes, row % classes);
        let mut order: Vec<usize> = (0..count).filter(|&at| scores[at] > score_to_exceed).collect();
        order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        let mut kept = Vec::new();
        for at in order {
            let place = batch * count + at;
            let has_room = (kept.len() as i64) < most_per_class;
            if has_room && !kept.iter().any(|&better| overlap(better, place) > most_overlap) {
                kept.push(place);
                chosen.extend([batch as i64, class as i64, at as i64]);
            }
        }
    }
    let shape = [chosen.len() / 3, 3];
    Tensor::from_data(TensorData::new(chosen, shape), &device)
})"},
};

}  // namespace

std::vector<std::string_view> helpersCalledBy(const Program& program) {
    std::set<std::string_view> called;
    for (const Statement& statement : program.statements) {
        statement.value.visit([&](const Expr& part) {
            if (part.form == Expr::Form::Call)
                called.insert(part.text);
        });
    }
    std::vector<std::string_view> sources;
    for (const auto& [name, source] : helpers) {
        if (called.contains(name))
            sources.push_back(source);
    }
    return sources;
}

}  // namespace ember::codegen
