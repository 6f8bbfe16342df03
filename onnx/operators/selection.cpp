// Operators whose results depend in size or order on the values of their inputs.
#include <algorithm>
#include <bit>
#include <cmath>
#include <span>

#include "onnx/operators/axes.h"
#include "onnx/operators/row.h"

namespace wick::onnx {
namespace {

void non_zero(Call& c) { c.set(nonzero(c[0]).t()); }

std::optional<int64_t> axis_if_given(Setup& node) {
  return node.has("axis") ? std::optional(node.integer("axis")) : std::nullopt;
}

Run prepare_compress(Setup& node) {
  return [axis = axis_if_given(node)](Call& c) {
    check_rank("the condition", c[1], 1);
    const Tensor x = axis ? c[0] : c[0].flatten();
    const int64_t along = axis_in(axis.value_or(0), x.dim());
    c.set(index_select(x, along, nonzero(c[1].slice(0, 0, x.size(along))).flatten()));
  };
}

// Of equal values, the one with the lower index comes first. The result is sorted whether or not it has to be.
Run prepare_top_k(Setup& node) {
  node.flag("sorted", true);
  return [axis = node.integer("axis", -1), largest = node.flag("largest", true)](Call& c) {
    const auto [values, indices] = topk(c[0], integer_at(c, 1), axis_in(axis, c[0].dim()), largest);
    c.set(values);
    c.set(indices, 1);
  };
}

// Integers in the order of the values, on the host. The two zeros are equal, and all NaNs are equal and the largest.
std::vector<int64_t> sort_keys(const Tensor& x) {
  if (!x.is_floating_point()) return x.to_vector<int64_t>();
  std::vector<int64_t> keys;
  keys.reserve(x.numel());
  for (const double value : x.to_vector<double>()) {
    const auto magnitude = std::bit_cast<int64_t>(std::abs(value));
    keys.push_back(std::isnan(value) ? INT64_MAX : value < 0 ? -magnitude : magnitude);
  }
  return keys;
}

Run prepare_unique(Setup& node) {
  return [axis = axis_if_given(node), sorted = node.flag("sorted", true)](Call& c) {
    const Tensor x = axis ? c[0] : c[0].flatten();
    const int64_t along = axis_in(axis.value_or(0), x.dim()), count = x.size(along);
    std::vector<int64_t> order = arange(count).to_vector<int64_t>();
    const std::vector<int64_t> keys = sort_keys(x.movedim(along, 0));
    const int64_t width = x.numel() / std::max<int64_t>(count, 1);
    const auto is_before = [&](int64_t a, int64_t b) {
      const std::span all(keys);
      return std::ranges::lexicographical_compare(all.subspan(a * width, width), all.subspan(b * width, width));
    };
    std::ranges::stable_sort(order, is_before);

    // Equal slices are now adjacent, and the first of each run is the first in the input.
    std::vector<int64_t> firsts, first_of(count);
    for (const int64_t i : order) {
      if (firsts.empty() || is_before(firsts.back(), i)) firsts.push_back(i);
      first_of[i] = firsts.back();
    }
    if (!sorted) std::ranges::sort(firsts);
    std::vector<int64_t> inverse(count), counts(firsts.size());
    for (int64_t place = 0; place < std::ssize(firsts); ++place) inverse[firsts[place]] = place;
    for (int64_t i = 0; i < count; ++i) ++counts[inverse[i] = inverse[first_of[i]]];

    const Tensor chosen = tensor(firsts, x.device());
    c.set(index_select(x, along, chosen));
    c.set(chosen, 1);
    c.set(tensor(inverse, x.device()), 2);
    c.set(tensor(counts, x.device()), 3);
  };
}

struct Box {
  // From two opposite corners, or from the centre and the sizes.
  Box(const float* v, bool is_centred) {
    for (int i = 0; i < 2; ++i) {
      low[i] = is_centred ? v[i] - v[i + 2] / 2 : std::min(v[i], v[i + 2]);
      high[i] = is_centred ? v[i] + v[i + 2] / 2 : std::max(v[i], v[i + 2]);
    }
  }

  float area() const { return (high[0] - low[0]) * (high[1] - low[1]); }

  // The intersection over the union.
  float overlap(const Box& other) const {
    float shared = 1;
    for (int i = 0; i < 2; ++i)
      shared *= std::max(std::min(high[i], other.high[i]) - std::max(low[i], other.low[i]), 0.0F);
    return shared > 0 ? shared / (area() + other.area() - shared) : 0;
  }

  float low[2];
  float high[2];
};

// For each image and class: takes the boxes from the best score down, but none that overlaps one already taken.
Run prepare_non_max_suppression(Setup& node) {
  return [is_centred = node.flag("center_point_box")](Call& c) {
    const Shape shape = shape_of(c, 1);
    if (shape.size() != 3 || shape_of(c, 0) != Shape{shape[0], shape[2], 4}) {
      stop("expected boxes [N, boxes, 4] and scores [N, classes, boxes], got ", shape_of(c, 0), " and ", shape);
    }
    const auto is_given = [&](size_t i) { return c.has(i) && shape_of(c, i).numel() > 0; };
    const int64_t most = is_given(2) ? integer_at(c, 2) : 0, count = shape[2];
    const double most_overlap = is_given(3) ? c.number(3).to<double>() : 0;
    const bool has_least = is_given(4);
    const double least = has_least ? c.number(4).to<double>() : 0;
    if (!(most_overlap >= 0 && most_overlap <= 1)) stop("iou_threshold must be from 0 to 1, not ", most_overlap);
    const std::vector<float> boxes = c[0].to_vector<float>(), all_scores = c[1].to_vector<float>();

    std::vector<int64_t> chosen, order;
    std::vector<Box> taken;
    for (int64_t row = 0; row * count < std::ssize(all_scores); ++row) {
      const int64_t image = row / shape[1];
      const float* scores = &all_scores[row * count];
      order.clear();
      for (int64_t i = 0; i < count; ++i) {
        if (has_least ? scores[i] > least : !std::isnan(scores[i])) order.push_back(i);
      }
      std::ranges::stable_sort(order, [&](int64_t a, int64_t b) { return scores[a] > scores[b]; });
      taken.clear();
      for (const int64_t i : order) {
        if (std::ssize(taken) >= most) break;
        const Box box(&boxes[(image * count + i) * 4], is_centred);
        if (std::ranges::any_of(taken, [&](const Box& other) { return box.overlap(other) > most_overlap; })) continue;
        taken.push_back(box);
        chosen.insert(chosen.end(), {image, row % shape[1], i});
      }
    }
    c.set(tensor(chosen, c.device()).view({std::ssize(chosen) / 3, 3}));
  };
}

}  // namespace

WICK_ONNX_OPERATOR(Compress, 9, {2}, prepare_compress);
WICK_ONNX_OPERATOR(NonMaxSuppression, 10, {2, 5}, prepare_non_max_suppression);
WICK_ONNX_OPERATOR(NonZero, 9, {1}, plain<non_zero>);
WICK_ONNX_OPERATOR(TopK, 10, {2, 2, 2}, prepare_top_k);
WICK_ONNX_OPERATOR(Unique, 11, {1, 1, 4}, prepare_unique);

}  // namespace wick::onnx
