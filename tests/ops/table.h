// The op table. A row says what an op computes and on which shapes, and table_test.cpp derives all its tests from that.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "tests/ops/array.h"
#include "wick/ops.h"

namespace wick::test {

using Tensors = std::vector<Tensor>;
using In = const Tensors&;
using Ref = const std::vector<Array>&;
using Call = std::function<Tensor(In)>;
using Reference = std::function<Array(Ref)>;

// One argument of an op, to be filled with random values.
struct Arg {
  enum Kind : uint8_t { kAny, kPositive, kExtreme, kMask, kIndex };
  Shape shape;
  Kind kind = kAny;
  int64_t bound = 0;
};
using Sample = std::vector<Arg>;

// These take the dtype under test. Floats keep clear of zero, where many ops have a kink or a pole.
inline Arg any(const Shape& shape) { return {shape}; }
inline Arg positive(const Shape& shape) { return {shape, Arg::kPositive}; }
// Zeros, tiny and huge values, infinities and NaN, in turn. With such an argument, only the values are checked.
inline constexpr int64_t kExtremes = 17;
inline Arg extreme(const Shape& shape) { return {shape, Arg::kExtreme}; }
// Bools, and int64 from 0 up to but without `bound`.
inline Arg mask(const Shape& shape) { return {shape, Arg::kMask}; }
inline Arg indices(const Shape& shape, int64_t bound) { return {shape, Arg::kIndex, bound}; }

// Enough for three tasks, so that threads share the work, and with a tail in each dimension.
inline Shape large() { return {131, 257}; }

// The samples of an elementwise function of one tensor.
inline std::vector<Sample> singles(Arg (*arg)(const Shape&) = any) {
  return {{arg({})}, {arg({0, 3})}, {arg({2, 3, 5})}, {arg({3, 37})}, {arg(large())}, {extreme(kExtremes)}};
}

// The dtypes that an op takes. It must refuse the others.
enum class Takes : uint8_t { kFloats, kNumbers, kAll };

// The dtype of the result. The last three keep a floating-point dtype.
enum class Gives : uint8_t { kSame, kAlwaysBool, kAlwaysInt64, kFloat32ForIntegers, kInt64ForIntegers, kInt64ForBool };

// The floating-point dtype that an op computes in under autocast. A residual that is added after a lowered product
// gives the result its own dtype back.
enum class Autocast : uint8_t { kUnchanged, kLowered, kLoweredBeforeResidual, kRaised };

// A fused op has a first derivative, and must refuse to give a second.
enum class Derivatives : uint8_t { kNone, kFirst, kAll };

// Another way to call the same op, which must give the same bits.
struct Spelling {
  std::string name;
  Call call;
};

struct Row {
  std::string name;  // as declared ("sum", "Tensor::view"), and after a space whatever tells its rows apart
  Call call;
  Reference reference;
  std::vector<Sample> samples;
  Takes takes = Takes::kFloats;
  Gives gives = Gives::kSame;
  Autocast autocast = Autocast::kUnchanged;
  Derivatives derivatives = Derivatives::kAll;
  bool is_view = false;  // whether the result shares the data of a contiguous first argument
  std::vector<Spelling> spellings;

  // Every other op leaves its result on its arguments' device.
  bool moves_to_cpu() const { return name == "Tensor::cpu"; }
};
using Rows = std::vector<Row>;

// Most rows are one expression in wick and one in doubles, which read best side by side. In both, x holds the
// arguments: as tensors, and as the numbers at one position.
#define CALL(...) [=](In x) { return __VA_ARGS__; }
#define FORMULA(...) \
  [=](Ref arrays) { return pointwise(arrays, [=](const Values& x) -> double { return __VA_ARGS__; }); }

// Every call starts from this seed, so that a reference can tell what a random op draws.
inline constexpr uint64_t kSeed = 7;
// What such a call's dropout multiplies element `index` by: 0 or 1 / (1 - p).
double dropout_factor(double p, int64_t index);

// The families, each in its rows_<family>.cpp.
Rows elementwise_rows();
Rows activation_rows();
Rows reduction_rows();
Rows indexing_rows();
Rows loss_rows();
Rows sparse_rows();
Rows view_rows();
Rows copy_rows();
Rows linear_rows();
Rows convolution_rows();
Rows normalization_rows();
Rows spatial_rows();
Rows attention_rows();

// All of them.
const Rows& table();

// Calls of the methods under "Further spellings" in tensor.h. They have no reference, since
// tests/torch/programs/tensors.cpp compares their values with LibTorch's.
Rows spelling_rows();

// Those and the table, for the properties that need no reference.
const Rows& every_call();

}  // namespace wick::test
