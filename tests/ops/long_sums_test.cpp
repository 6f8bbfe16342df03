// No sum of any op drifts, forward or backward, however many terms it has.
//
// The terms repeat, so their roundings add up instead of cancelling: one float32 running sum of them is off by 1e-4 or
// more.
#include <algorithm>
#include <set>

#include "tests/ops/trial.h"
#include "tests/support/check.h"
#include "wick/attention.h"
#include "wick/system.h"

namespace wick::test {
namespace {

constexpr int64_t kLong = 200'003;

struct LongSum {
  std::string name;  // the op's, and after a space what is long
  Call call;
  std::vector<Shape> shapes;
};

// An index that is 0 for each element of `like`.
Tensor all_first(const Tensor& like) { return zeros(like.size(0), like.options().dtype(kInt64)); }

std::vector<LongSum> reductions() {
  const std::vector<Shape> line = {{kLong}};
  const std::vector<Shape> columns = {{kLong / 2, 2}};
  return {
      {"sum", CALL(sum(x[0])), line},
      {"sum down columns", CALL(sum(x[0], 0)), columns},
      {"mean over dimensions that lie apart", CALL(mean(x[0], {0, 2})), {{kLong / 4, 2, 2}}},
      {"cumsum", CALL(cumsum(x[0], 0)), line},
      {"cumsum down columns", CALL(cumsum(x[0], 0)), columns},
      {"var", CALL(var(x[0], 0)), columns},
      {"std", CALL(wick::std(x[0])), line},
      {"norm", CALL(norm(x[0])), line},
      {"logsumexp", CALL(logsumexp(x[0], 0)), line},
      {"add of a broadcast operand", CALL(x[0] + x[1]), {{kLong / 2, 2}, {2}}},
      {"mul of a broadcast operand", CALL(x[0] * x[1]), {{kLong}, {}}},
  };
}

std::vector<LongSum> losses() {
  const std::vector<Shape> pair = {{kLong / 2}, {kLong / 2}};
  return {
      {"mse_loss", CALL(mse_loss(x[0], x[1])), pair},
      {"l1_loss", CALL(l1_loss(x[0], x[1])), pair},
      {"huber_loss", CALL(huber_loss(x[0], x[1])), pair},
      {"smooth_l1_loss", CALL(smooth_l1_loss(x[0], x[1])), pair},
      {"kl_div", CALL(kl_div(-x[0], x[1])), pair},
      {"binary_cross_entropy", CALL(binary_cross_entropy(x[0], x[1])), pair},
      {"binary_cross_entropy_with_logits", CALL(binary_cross_entropy_with_logits(x[0], x[1])), pair},
      {"cosine_similarity", CALL(cosine_similarity(x[0], x[1], 0)), pair},
      {"pairwise_distance", CALL(pairwise_distance(x[0], x[1])), pair},
      {"triplet_margin_loss",
       CALL(triplet_margin_loss(x[0], x[1], x[2])),
       {{kLong / 4, 2}, {kLong / 4, 2}, {kLong / 4, 2}}},
      {"nll_loss", CALL(nll_loss(x[0], all_first(x[0]))), {{kLong / 2, 2}}},
      {"cross_entropy of many rows", CALL(cross_entropy(x[0], all_first(x[0]))), {{kLong / 2, 2}}},
      {"cross_entropy of many classes",
       CALL(cross_entropy(x[0], all_first(x[0]), {.label_smoothing = 0.5})),
       {{1, 4 * kLong}}},
  };
}

std::vector<LongSum> normalizations() {
  const Call by_batch = CALL(batch_norm(x[0], x[1], x[2], {}, {}, true));
  return {
      {"softmax", CALL(softmax(x[0], 0)), {{4 * kLong}}},
      {"log_softmax", CALL(log_softmax(x[0], 0)), {{4 * kLong}}},
      {"layer_norm of a long row", CALL(layer_norm(x[0], 4 * kLong)), {{4 * kLong}}},
      {"layer_norm of many rows", CALL(layer_norm(x[0], 3, x[1], x[2])), {{kLong / 4, 3}, {3}, {3}}},
      {"rms_norm of a long row", CALL(rms_norm(x[0], 4 * kLong, {}, 1e-5)), {{4 * kLong}}},
      {"rms_norm of many rows", CALL(rms_norm(x[0], 3, x[1], 1e-5)), {{kLong / 4, 3}, {3}}},
      {"group_norm", CALL(group_norm(x[0], 1, x[1], x[2])), {{1, 2, kLong / 4}, {2}, {2}}},
      {"instance_norm", CALL(instance_norm(x[0], x[1], x[2])), {{1, 2, kLong / 2}, {2}, {2}}},
      {"normalize", CALL(normalize(x[0], {.dim = 0})), {{kLong}}},
      {"batch_norm of long planes", by_batch, {{1, 2, kLong / 2}, {2}, {2}}},
      {"batch_norm of many rows", by_batch, {{kLong / 2, 2}, {2}, {2}}},
  };
}

// The shapes choose among the paths of each kernel.
std::vector<LongSum> products() {
  const Call product = CALL(matmul(x[0], x[1]));
  const Call layer = CALL(linear(x[0], x[1], x[2]));
  const Call convolved = CALL(conv2d(x[0], x[1], x[2]));
  const Call attended = CALL(attention(x[0], x[1], x[2]));
  const Packing two({2});
  const Packing many({kLong / 2});
  return {
      {"matmul of vectors", product, {{4 * kLong}, {4 * kLong}}},
      {"matmul of a row", product, {{kLong}, {kLong, 2}}},
      {"matmul of a batch of rows", product, {{2, 1, 30'001}, {2, 30'001, 2}}},
      {"matmul of a batch", product, {{2, 5, 40'001}, {2, 40'001, 5}}},
      {"matmul of whole tiles", product, {{7, 10'001}, {10'001, 65}}},
      {"einsum", CALL(einsum("ij,i->", {x[0], x[1]})), {{kLong / 2, 2}, {kLong / 2}}},
      {"linear of many inputs", layer, {{13, 20'001}, {2, 20'001}, {2}}},
      {"linear with the operands swapped", layer, {{13, 10'001}, {13, 10'001}, {13}}},
      {"linear of many rows", layer, {{kLong / 2, 5}, {5, 5}, {5}}},
      {"conv1d of many taps", CALL(conv1d(x[0].detach(), x[1])), {{1, 1, 50'002}, {1, 1, 50'001}}},
      {"conv1d of many taps and channels", CALL(conv1d(x[0].detach(), x[1])), {{1, 2, 20'002}, {2, 2, 20'001}}},
      {"conv2d of many channels", convolved, {{1, 50'001, 1, 1}, {5, 50'001, 1, 1}, {5}}},
      {"conv2d of many channels to one", convolved, {{1, kLong, 1, 1}, {1, kLong, 1, 1}, {1}}},
      {"conv2d of many pixels", convolved, {{1, 1, 901, 901}, {2, 1, 1, 1}, {2}}},
      {"conv2d depthwise of many pixels", convolved, {{1, 1, 401, 401}, {1, 1, 1, 1}, {1}}},
      {"conv_transpose2d", CALL(conv_transpose2d(x[0], x[1])), {{1, kLong, 1, 1}, {kLong, 1, 1, 1}}},
      {"attention of one query", attended, {{1, 16}, {20'001, 16}, {20'001, 16}}},
      {"attention of many keys", attended, {{2, 1}, {kLong, 1}, {kLong, 1}}},
      {"scaled_dot_product_attention of many queries",
       CALL(scaled_dot_product_attention(x[0], x[1], x[2])),
       {{kLong, 1}, {2, 1}, {2, 1}}},
      {"packed_attention",
       CALL(packed_attention(x[0], x[1], x[2], two, many)),
       {{2, 1, 1}, {kLong / 2, 1, 1}, {kLong / 2, 1, 1}}},
  };
}

std::vector<LongSum> spatial_sums() {
  const std::vector<Shape> line = {{1, 1, kLong}};
  return {
      {"avg_pool1d", CALL(avg_pool1d(x[0], kLong)), line},
      {"avg_pool2d of a column", CALL(avg_pool2d(x[0], {kLong, 1})), {{1, kLong, 1}}},
      {"adaptive_avg_pool1d", CALL(adaptive_avg_pool1d(x[0], 2)), line},
      {"adaptive_avg_pool1d to many", CALL(adaptive_avg_pool1d(x[0], kLong)), {{1, 2}}},
      {"adaptive_avg_pool2d", CALL(adaptive_avg_pool2d(x[0], 1)), {{17, 2, 5001}}},
      {"adaptive_max_pool2d to many", CALL(adaptive_max_pool2d(x[0], 401)), {{1, 1, 1}}},
      {"interpolate by area", CALL(interpolate(x[0], {.size = 1, .mode = "area"})), line},
      {"interpolate antialiased",
       CALL(interpolate(x[0], {.size = 1, .mode = "bilinear", .antialias = true})),
       {{1, 1, 1, kLong / 4}}},
      {"interpolate to many", CALL(interpolate(x[0], {.size = kLong / 4, .mode = "linear"})), {{1, 1, 2}}},
      {"fold", CALL(fold(x[0], 1, {1, 301}, {.padding = {0, 300}})), {{301, 301}}},
  };
}

std::vector<LongSum> indexed_sums() {
  const std::vector<Shape> terms = {{1}, {kLong / 2}};
  return {
      {"index_add", CALL(index_add(x[0], 0, all_first(x[1]), x[1])), terms},
      {"scatter_add", CALL(scatter_add(x[0], 0, all_first(x[1]), x[1])), terms},
      {"embedding", CALL(embedding(x[0], all_first(x[1]))), {{1, 2}, {kLong / 2}}},
      {"sparse_coo_tensor", CALL(sparse_coo_tensor(all_first(x[0]).unsqueeze(0), x[0], 1).to_dense()), {{kLong / 4}}},
  };
}

std::vector<LongSum> long_sums() {
  std::vector<LongSum> all;
  for (const auto& family : {reductions(), losses(), normalizations(), products(), spatial_sums(), indexed_sums()}) {
    all.insert(all.end(), family.begin(), family.end());
  }
  return all;
}

// Three values between 0 and 1 in turn. Each operand has others, and the first the same as the fifth.
Tensor repeating(const Shape& shape, size_t operand) {
  const std::vector<float> values[] = {{0.3F, 0.9F, 0.1F}, {0.7F, 0.1F, 0.3F}, {0.9F, 0.2F, 0.3F}, {0.3F, 0.7F, 0.6F}};
  const int64_t size = shape.numel();
  return tensor(values[operand % 4]).expand({size / 3 + 1, 3}).flatten().narrow(0, 0, size).reshape(shape);
}

// The output and the gradients, computed in `dtype` from operands that are exact in `precision`.
Tensors sums_of(const LongSum& sum, DType dtype, DType precision) {
  Tensors inputs;
  for (const Shape& shape : sum.shapes) inputs.push_back(repeating(shape, inputs.size()).to(precision).to(dtype));
  inputs = leaves(inputs);
  const Tensor output = sum.call(inputs);
  Tensors all = gradients(output, repeating(output.sizes(), 3).to(precision).to(dtype), inputs);
  all.insert(all.begin(), output.detach());
  return all;
}

// The largest error in any of them, as a share of its largest value.
double drift(In actual, In expected) {
  double worst = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    const Tensor wanted = expected[i].to(kFloat32);
    const auto error = amax(abs(actual[i].to(kFloat32) - wanted)).item<double>();
    worst = largest({worst, error == 0 ? 0 : error / amax(abs(wanted)).item<double>()});
  }
  return worst;
}

void check_long_sums(const std::vector<LongSum>& sums) {
  if (tested_device().is_cuda()) return skip("these sizes are for a CPU, and tests/gpu has the long sums of a GPU");
  const int usual = get_num_threads();
  for (const LongSum& sum : sums) {
    INFO(sum.name);
    const Tensors exact = sums_of(sum, kFloat64, kFloat32);
    for (const std::string& variant : kernel_variants()) {
      // The references are what float64 runs, and only products have a variant on Eigen.
      const bool is_product = sum.name.starts_with("conv") || sum.name.starts_with("matmul");
      if (variant == "reference" || (variant == "eigen" && !is_product)) continue;
      set_kernel_variant(variant);
      CHECK_MESSAGE(drift(sums_of(sum, kFloat32, kFloat32), exact) <= 1e-5, variant);
    }
    set_kernel_variant("");

    set_num_threads(1);
    const Tensors alone = sums_of(sum, kFloat32, kBFloat16);
    set_num_threads(3);
    CHECK(drift(sums_of(sum, kFloat32, kBFloat16), alone) == 0);
    set_num_threads(usual);

    // The gradients of these two are computed from their outputs, whose rounding to 16 bits would hide any drift.
    const bool reads_output = sum.name == "log_softmax" || sum.name.starts_with("attention");
    CHECK(drift(sums_of(sum, kBFloat16, kBFloat16), reads_output ? Tensors{alone[0]} : alone) <= 2 * 0x1p-7);
  }
}

TEST_CASE("long sums do not drift in reductions") { check_long_sums(reductions()); }
TEST_CASE("long sums do not drift in losses") { check_long_sums(losses()); }
TEST_CASE("long sums do not drift in normalizations") { check_long_sums(normalizations()); }
TEST_CASE("long sums do not drift in products") { check_long_sums(products()); }
TEST_CASE("long sums do not drift in pooling and resizing") { check_long_sums(spatial_sums()); }
TEST_CASE("long sums do not drift where indices repeat") { check_long_sums(indexed_sums()); }

// Whether the result in the middle has a gradient for more than two elements of one argument.
bool adds_up(const Row& row, const Sample& sample) {
  const auto is_ordinary = [](const Arg& arg) { return arg.kind != Arg::kExtreme && arg.shape.numel() <= 4096; };
  if (!std::ranges::all_of(sample, is_ordinary)) return false;
  const Tensors inputs = leaves(draw(sample, kFloat32));
  const Tensor output = run(row.call, inputs);
  if (output.numel() == 0 || !output.requires_grad()) return false;
  const Tensor upstream = zeros(output.sizes(), output.options());
  upstream.view({-1})[output.numel() / 2].fill_(1);
  const auto has_many = [](const Tensor& gradient) { return sum(gradient != 0).item<int64_t>() > 2; };
  return std::ranges::any_of(gradients(output, upstream, inputs), has_many);
}

TEST_CASE("every op that adds up many elements has a long sum") {
  const auto op_of = [](const std::string& name) { return name.substr(0, name.find(' ')); };
  std::set<std::string> covered = {"prod"};  // which multiplies them
  for (const LongSum& sum : long_sums()) covered.insert(op_of(sum.name));
  std::set<std::string> adding;
  for (const Row& row : table()) {
    for (const Sample& sample : row.samples) {
      if (adds_up(row, sample)) adding.insert(op_of(row.name));
    }
  }
  CHECK(adding.contains("conv2d"));
  for (const std::string& op : adding) CHECK_MESSAGE(covered.contains(op), op, " needs a long sum");
}

}  // namespace
}  // namespace wick::test
