// Says whether the other tests have run the avx512 variants, which they leave out on a CPU that lacks them.
#include "kernels/kernel.h"
#include "tests/support/check.h"
#include "wick/system.h"

namespace wick::test {
namespace {

TEST_CASE("the avx512 variants are among those tested") {
#if !WICK_AVX512_EMULATED
  if (!is_supported(kernels::Backend::kAvx512)) return skip("this CPU lacks AVX-512: scripts/test avx512 emulates it");
#endif
  CHECK(kernel_variants().front() == "avx512");
}

}  // namespace
}  // namespace wick::test
