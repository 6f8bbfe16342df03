// The steps. The compiler is told not to vectorize, so that each does what it says and no more.
#include "examples/kernels/gemm_steps/steps.h"
#include "kernels/simd/vec.h"

namespace wick::kernels::WICK_ISA {
namespace {

// a is [m, k], b is [k, n], and c is [m, n] and starts as zeros.
struct Product {
  const float* a;
  const float* b;
  float* c;
  int64_t m;
  int64_t n;
  int64_t k;
};

Product start(const GemmArgs& args) {
  std::memset(args.c.data, 0, args.m * args.n * sizeof(float));
  return {static_cast<const float*>(args.a.values.data),
          static_cast<const float*>(args.b.values.data),
          static_cast<float*>(args.c.data),
          args.m,
          args.n,
          args.k};
}

constexpr int64_t kRows = 4;
constexpr int64_t kVectors = 2;
constexpr int64_t kColumns = kVectors * kLanes;
constexpr int64_t kDepth = 128;

// Adds `depth` terms to a tile of c. Each matrix comes with the distance between its rows.
void tile(const float* a, int64_t a_row, const float* b, int64_t b_row, float* c, int64_t c_row, int64_t depth) {
  Vec sums[kRows][kVectors];
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kVectors; ++j) sums[i][j] = load(c + i * c_row + j * kLanes);
  }
  for (int64_t p = 0; p < depth; ++p) {
    for (int64_t i = 0; i < kRows; ++i) {
      for (int64_t j = 0; j < kVectors; ++j) {
        sums[i][j] = fma(Vec(a[i * a_row + p]), load(b + p * b_row + j * kLanes), sums[i][j]);
      }
    }
  }
  for (int64_t i = 0; i < kRows; ++i) {
    for (int64_t j = 0; j < kVectors; ++j) store(c + i * c_row + j * kLanes, sums[i][j]);
  }
}

}  // namespace

void three_loops(const Context& /*context*/, const GemmArgs& args) {
  const auto [a, b, c, m, n, k] = start(args);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t p = 0; p < k; ++p) c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
  }
}

void along_rows(const Context& /*context*/, const GemmArgs& args) {
  const auto [a, b, c, m, n, k] = start(args);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      for (int64_t j = 0; j < n; ++j) c[i * n + j] += a[i * k + p] * b[p * n + j];
    }
  }
}

void in_vectors(const Context& /*context*/, const GemmArgs& args) {
  const auto [a, b, c, m, n, k] = start(args);
  for (int64_t i = 0; i < m; ++i) {
    for (int64_t p = 0; p < k; ++p) {
      const Vec factor(a[i * k + p]);
      for (int64_t j = 0; j < n; j += kLanes) {
        store(c + i * n + j, fma(factor, load(b + p * n + j), load(c + i * n + j)));
      }
    }
  }
}

void in_registers(const Context& /*context*/, const GemmArgs& args) {
  const auto [a, b, c, m, n, k] = start(args);
  for (int64_t i = 0; i < m; i += kRows) {
    for (int64_t j = 0; j < n; j += kColumns) tile(a + i * k, k, b + j, n, c + i * n + j, n, k);
  }
}

void in_blocks(const Context& /*context*/, const GemmArgs& args) {
  const auto [a, b, c, m, n, k] = start(args);
  alignas(64) float panel[kDepth * kColumns];
  for (int64_t p = 0; p < k; p += kDepth) {
    for (int64_t j = 0; j < n; j += kColumns) {
      for (int64_t row = 0; row < kDepth; ++row) {
        std::memcpy(panel + row * kColumns, b + (p + row) * n + j, kColumns * sizeof(float));
      }
      for (int64_t i = 0; i < m; i += kRows) tile(a + i * k + p, k, panel, kColumns, c + i * n + j, n, kDepth);
    }
  }
}

}  // namespace wick::kernels::WICK_ISA
