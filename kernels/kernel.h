// A kernel is a constant list of variants. Nothing registers it, so the linker drops the kernels that nobody calls.
#pragma once

#include <cstdint>
#include <span>

#include "kernels/context.h"

// Lists a variant only in builds that compile it.
#if WICK_HAS_AVX2
#define WICK_AVX2_VARIANT(...) {::wick::kernels::Backend::kAvx2, __VA_ARGS__},
#else
#define WICK_AVX2_VARIANT(...)
#endif

namespace wick::kernels {

const char* to_string(Backend backend);

// Whether this build, this CPU and the operating system can all run the backend.
bool is_supported(Backend backend);

// Treats denormal numbers as zero on this thread while it lives. Arithmetic on them can be a hundred times slower.
class FlushDenormals {
 public:
  FlushDenormals();
  ~FlushDenormals();
  FlushDenormals(const FlushDenormals&) = delete;
  FlushDenormals& operator=(const FlushDenormals&) = delete;

 private:
  uint64_t previous_;
};

template <class Args>
struct Variant {
  Backend backend;
  void (*run)(const Context&, const Args&);
  bool (*accepts)(const Args&) = nullptr;  // null accepts everything

  bool can_run(const Args& args) const { return is_supported(backend) && (accepts == nullptr || accepts(args)); }
};

template <class Args>
struct Kernel {
  using Arguments = Args;

  const char* name;
  std::span<const Variant<Args>> variants;  // fastest first, ending with the reference, which accepts everything

  // The preferred variant if it can run, and otherwise the first one that can.
  const Variant<Args>& choose(Backend preferred, const Args& args) const {
    const Variant<Args>* first = nullptr;
    for (const Variant<Args>& variant : variants) {
      if (!variant.can_run(args)) continue;
      if (variant.backend == preferred || preferred == Backend::kAutomatic) return variant;
      if (first == nullptr) first = &variant;
    }
    return first != nullptr ? *first : variants.back();
  }

  void operator()(const Context& context, const Args& args) const {
    const FlushDenormals flush;
    choose(context.preferred(), args).run(context, args);
  }
};

}  // namespace wick::kernels
