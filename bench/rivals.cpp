// Adds Eigen and OpenBLAS to gemm's variants. OpenBLAS is opened at run time, so no build needs it.
#include "bench/rivals.h"

#include <dlfcn.h>
#include <strings.h>

#include <algorithm>
#include <cstdlib>
#include <limits>

#include "bench/bench.h"
#include "runtime/fail.h"

namespace wick::bench {
namespace {

using kernels::Backend;
using kernels::GemmArgs;

// One product of floats and perhaps a bias, with one matrix transposed at most.
bool is_plain(const GemmArgs& args) {
  return args.a.values.dtype == kFloat32 && args.b.values.dtype == kFloat32 && args.c.dtype == kFloat32 &&
         args.batch == 1 && args.activation == kernels::Activation::kNone && !args.dropout && !args.residual &&
         (args.a.column_stride == 1 || args.b.column_stride == 1) &&
         std::max({args.m, args.n, args.k}) <= std::numeric_limits<int>::max();
}

std::string add_eigen() {
#define WICK_TRY(set, backend, ...)                                                                        \
  if (is_supported(Backend::backend)) {                                                                    \
    variants().add(kernels::gemm, "eigen-" #set, kernels::set::eigen_product, is_plain, Backend::backend); \
    return concat("eigen-" #set ": Eigen ", kernels::set::eigen_version(), ", compiled for " #set);        \
  }
  WICK_EACH_SET(WICK_TRY, )
#undef WICK_TRY
  return "eigen: Eigen, compiled for any CPU of this architecture";
}

// CBLAS's constants.
constexpr int kRowMajor = 101;
constexpr int kAsStored = 111;
constexpr int kTransposed = 112;

struct OpenBlas {
  void* library;
  const char* (*config)();
  const char* (*core)();
  int (*threads)();
  void (*set_threads)(int);
  void (*sgemm)(int order, int a_form, int b_form, int m, int n, int k, float alpha, const void* a, int a_stride,
                const void* b, int b_stride, float beta, void* c, int c_stride);
  void (*sgemv)(int order, int a_form, int m, int n, float alpha, const void* a, int a_stride, const void* x,
                int x_step, float beta, void* y, int y_step);
} openblas;

template <class Function>
void find(Function& function, const char* name) {
  function = reinterpret_cast<Function>(dlsym(openblas.library, name));
  if (function == nullptr) fail("--openblas", "this library is not OpenBLAS with 32-bit sizes: it has no ", name);
}

bool open_openblas(const std::string& path) {
  openblas.library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (openblas.library == nullptr) return false;
  find(openblas.config, "openblas_get_config");
  find(openblas.core, "openblas_get_corename");
  find(openblas.threads, "openblas_get_num_threads");
  find(openblas.set_threads, "openblas_set_num_threads");
  find(openblas.sgemm, "cblas_sgemm");
  find(openblas.sgemv, "cblas_sgemv");
  return true;
}

// The name of a core that suits this CPU if OpenBLAS has chosen one for an older instruction set, and otherwise null.
const char* better_core() {
  const auto is_one_of = [](std::initializer_list<const char*> names) {
    return std::any_of(names.begin(), names.end(),
                       [](const char* name) { return strcasecmp(name, openblas.core()) == 0; });
  };
  if (is_one_of({"SkylakeX", "Cooperlake", "SapphireRapids"})) return nullptr;
  if (is_supported(Backend::kAvx512)) return "SkylakeX";
  return is_supported(Backend::kAvx2) && !is_one_of({"Haswell", "Zen", "Excavator"}) ? "Haswell" : nullptr;
}

void openblas_product(const kernels::Context& context, const GemmArgs& args) {
  if (openblas.threads() != context.workers()) openblas.set_threads(context.workers());
  if (openblas.threads() != context.workers()) {
    fail("openblas", "it runs on ", openblas.threads(), " threads, not ", context.workers(),
         "; leave it out with --variant");
  }
  const int m = static_cast<int>(args.m);
  const int n = static_cast<int>(args.n);
  const int k = static_cast<int>(args.k);
  for (int64_t row = 0; args.bias && row < m; ++row) {
    std::copy_n(static_cast<const float*>(args.bias.data), n, static_cast<float*>(args.c.data) + row * n);
  }
  const float beta = args.bias ? 1 : 0;
  const void* a = args.a.values.data;
  const void* b = args.b.values.data;
  // The cases' matrices have no gaps.
  const bool a_by_rows = args.a.column_stride == 1;
  const bool b_by_rows = args.b.column_stride == 1;
  if (m == 1) {
    return b_by_rows ? openblas.sgemv(kRowMajor, kTransposed, k, n, 1, b, n, a, 1, beta, args.c.data, 1)
                     : openblas.sgemv(kRowMajor, kAsStored, n, k, 1, b, k, a, 1, beta, args.c.data, 1);
  }
  openblas.sgemm(kRowMajor, a_by_rows ? kAsStored : kTransposed, b_by_rows ? kAsStored : kTransposed, m, n, k, 1, a,
                 a_by_rows ? k : m, b, b_by_rows ? n : k, beta, args.c.data, n);
}

std::string add_openblas(const std::string& asked) {
  const std::string path = asked.empty() ? "libopenblas.so.0" : asked;
  // Its threads then spin for 2^20 cycles after a call, about as long as wick's, and not for 2^28.
  setenv("OPENBLAS_THREAD_TIMEOUT", "20", 0);
  if (!open_openblas(path)) {
    if (!asked.empty()) fail("--openblas", dlerror());
    return concat("openblas: skipped, since there is no ", path);
  }
  // It falls back on its oldest kernels when the CPU is newer than itself, and reads this variable only as it loads.
  std::string remark;
  if (better_core() != nullptr && std::getenv("OPENBLAS_CORETYPE") == nullptr) {
    remark = concat(" in place of ", openblas.core(), ", its own choice");
    setenv("OPENBLAS_CORETYPE", better_core(), 1);
    dlclose(openblas.library);
    if (!open_openblas(path)) fail("--openblas", dlerror());
  }
  if (better_core() != nullptr)
    remark = concat(". WARNING: that is too old for this CPU, which can run ", better_core());
  variants().add(kernels::gemm, "openblas", openblas_product, is_plain);
  return concat("openblas: ", openblas.config(), ", with the core ", openblas.core(), remark);
}

}  // namespace

std::vector<std::string> add_rivals(const std::string& path) { return {add_eigen(), add_openblas(path)}; }

}  // namespace wick::bench
