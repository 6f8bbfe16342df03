// Finds the pointers of an aggregate without a list of its fields, which could fall behind: it initializes one with as
// many Markers as it takes, and looks where the marks have landed. Brace elision reaches into nested ones and arrays.
#include "onnx/plan/arguments.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

#include "kernels/attention/attention.h"
#include "kernels/conv/conv.h"
#include "kernels/elementwise/elementwise.h"
#include "kernels/gemm/gemm.h"
#include "kernels/index/index.h"
#include "kernels/loss/cross_entropy.h"
#include "kernels/norm/batch_norm.h"
#include "kernels/norm/layer_norm.h"
#include "kernels/packed/packed.h"
#include "kernels/pool/pool.h"
#include "kernels/reduce/reduce.h"
#include "kernels/rotary/rotary.h"
#include "kernels/softmax/softmax.h"
#include "kernels/sort/sort.h"

#pragma GCC diagnostic ignored "-Wmissing-braces"

namespace wick::onnx {
namespace {

// No byte of these is zero, so no other field and its padding can look like one.
constexpr uintptr_t kConstMark = UINTPTR_MAX / 255;
constexpr uintptr_t kMutableMark = 2 * kConstMark;

// Becomes a mark as a pointer to data, and zero as any other scalar.
struct Marker {
  template <class T>
  requires std::is_scalar_v<T>
  operator T() const {
    using Target = std::remove_pointer_t<T>;
    if constexpr (std::is_pointer_v<T> && !std::is_function_v<Target>) {
      return reinterpret_cast<T>(std::is_const_v<Target> ? kConstMark : kMutableMark);  // NOLINT(*-no-int-to-ptr)
    } else {
      return T{};
    }
  }
};

template <size_t>
using MarkerAt = Marker;

template <class Args, size_t... Field>
ArgumentLayout layout(std::index_sequence<Field...> /*fields*/) {
  if constexpr (requires { Args{MarkerAt<Field>()..., Marker()}; }) {
    return layout<Args>(std::make_index_sequence<sizeof...(Field) + 1>());
  } else {
    static_assert(
        !requires {
          Args{MarkerAt<Field>()..., {}};
        },
        "a field is neither a scalar nor an aggregate");
    static_assert(std::is_trivially_copyable_v<Args> && sizeof(Args) <= kLargestArguments);
    static const Args marked{MarkerAt<Field>()...};  // static, so that its padding is zero
    ArgumentLayout found{&type_tag<Args>, sizeof(Args), {}};
    for (size_t position = 0; position + sizeof(uintptr_t) <= sizeof(Args); position += sizeof(uintptr_t)) {
      uintptr_t word = 0;
      std::memcpy(&word, reinterpret_cast<const char*>(&marked) + position, sizeof(word));
      if (word == kConstMark || word == kMutableMark) found.pointers.push_back({position, word == kConstMark});
    }
    return found;
  }
}

template <class... Args>
std::vector<ArgumentLayout> layouts() {
  return {layout<Args>(std::index_sequence<>())...};
}

}  // namespace

// A kernel may be listed if all that it reads and writes are tensors to which its arguments point directly.
const ArgumentLayout* layout_of(const KernelCall& call) {
  using namespace kernels;
  // clang-format off
  static const auto& known = *new std::vector(layouts<
      MapArgs,
      AttentionArgs,
      AveragePoolArgs,
      BatchNormArgs,
      ConvArgs,
      CrossEntropyArgs,
      GemmArgs,
      IndexArgs,
      LayerNormArgs,
      MaxArgs,
      MaxPoolArgs,
      MaxPoolBackwardArgs,
      PackedConvArgs,
      RotaryArgs,
      ScanArgs,
      SoftmaxArgs,
      SortArgs,
      SumArgs>());
  // clang-format on
  const auto found = std::ranges::find(known, call.args_type, &ArgumentLayout::type);
  return found != known.end() ? &*found : nullptr;
}

}  // namespace wick::onnx
