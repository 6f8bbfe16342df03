// A strict double of the calls that wick makes to cuBLASLt, written from its header. All matrices are column-major.
#include <cublasLt.h>

#include <cstring>
#include <map>
#include <vector>

#include "kernels/buffer.h"
#include "tests/emulator/devices.h"
#include "tests/emulator/emulator.h"

struct cublasLtContext {
  int device;
};

namespace wick::emulator {
namespace {

constexpr size_t kWorkspaceBytes = 1024;
constexpr cublasStatus_t kInvalid = CUBLAS_STATUS_INVALID_VALUE;

// What the three kinds of descriptor stand for.
struct Layout {
  DType dtype;
  int64_t rows;
  int64_t columns;
  int64_t leading;
  int32_t batch = 1;
  int64_t batch_stride = 0;

  size_t bytes() const { return ((batch - 1) * batch_stride + (columns - 1) * leading + rows) * element_size(dtype); }
  int64_t index(int32_t operation, int64_t matrix, int64_t row, int64_t column) const {
    return matrix * batch_stride + (operation == CUBLAS_OP_N ? row + column * leading : column + row * leading);
  }
  int64_t height(int32_t operation) const { return operation == CUBLAS_OP_N ? rows : columns; }
  int64_t width(int32_t operation) const { return operation == CUBLAS_OP_N ? columns : rows; }
};

struct Operation {
  cublasComputeType_t compute;
  cudaDataType_t scale;
  int32_t on_a = CUBLAS_OP_N;
  int32_t on_b = CUBLAS_OP_N;
  uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
  const void* bias = nullptr;
};

struct Preference {
  uint64_t workspace = 0;
  uint32_t reductions = CUBLASLT_REDUCTION_SCHEME_MASK;
  uint32_t alignments[4] = {256, 256, 256, 256};
};

template <class Own, class Handle>
Own& as(Handle handle) {
  return *reinterpret_cast<Own*>(handle);
}

template <class Handle, class Own>
cublasStatus_t create(Handle* handle, Own own) {
  *handle = reinterpret_cast<Handle>(new Own(own));
  return CUBLAS_STATUS_SUCCESS;
}

template <class Own>
cublasStatus_t destroy(Own& own) {
  delete &own;
  return CUBLAS_STATUS_SUCCESS;
}

template <class Field>
cublasStatus_t set(Field& field, const void* value, size_t bytes) {
  if (bytes != sizeof field) return kInvalid;
  std::memcpy(static_cast<void*>(&field), value, bytes);
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t validate(cublasLtHandle_t handle, const Operation& op, const Layout& a, const Layout& b,
                        const Layout& d) {
  const bool sizes =
      a.height(op.on_a) == d.rows && b.width(op.on_b) == d.columns && a.width(op.on_a) == b.height(op.on_b);
  if (handle->device != current_device() || !sizes || a.batch != d.batch || b.batch != d.batch) return kInvalid;
  for (const Layout& layout : {a, b, d}) {
    if (layout.rows < 1 || layout.columns < 1 || layout.leading < layout.rows) return kInvalid;
  }
  const bool wide = op.compute == CUBLAS_COMPUTE_64F;
  if (wide != (a.dtype == kFloat64) || op.scale != (wide ? CUDA_R_64F : CUDA_R_32F)) return kInvalid;
  if (op.compute == CUBLAS_COMPUTE_32F_FAST_TF32 ? a.dtype != kFloat32 : !wide && op.compute != CUBLAS_COMPUTE_32F)
    return kInvalid;
  if (a.dtype != b.dtype || (d.dtype != a.dtype && (d.dtype != kFloat32 || wide))) return kInvalid;
  if (op.epilogue != (op.bias != nullptr ? CUBLASLT_EPILOGUE_BIAS : CUBLASLT_EPILOGUE_DEFAULT)) return kInvalid;
  const bool lacking = a.dtype == kBFloat16 && architecture_of(handle->device) < 80;
  return lacking || settings().libraries_decline ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS;
}

// Lines along k, as doubles.
std::vector<double> lines_of(kernels::Input values, int64_t count, int64_t depth, bool tf32,
                             const std::function<int64_t(int64_t, int64_t)>& index) {
  std::vector<double> lines(count * depth);
  for (int64_t i = 0; i < count * depth; ++i) {
    lines[i] = values[index(i / depth, i % depth)];
    if (tf32)
      lines[i] = __builtin_bit_cast(float, __builtin_bit_cast(uint32_t, static_cast<float>(lines[i])) & ~0x1fffU);
  }
  return lines;
}

}  // namespace
}  // namespace wick::emulator

using namespace wick;
using namespace wick::emulator;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's names are not in our style
size_t cublasLtGetVersion() { return CUBLAS_VERSION; }
const char* cublasLtGetStatusString(cublasStatus_t /*status*/) { return "the double of cuBLASLt refuses the call"; }

cublasStatus_t cublasLtCreate(cublasLtHandle_t* handle) {
  if (!has_room(settings().library_bytes)) return CUBLAS_STATUS_ALLOC_FAILED;
  static cublasLtContext contexts[] = {{0}, {1}};
  *handle = &contexts[current_device()];
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t* layout, cudaDataType type, uint64_t rows,
                                          uint64_t columns, int64_t leading) {
  const std::map<cudaDataType, DType> dtypes = {
      {CUDA_R_16F, kFloat16}, {CUDA_R_16BF, kBFloat16}, {CUDA_R_32F, kFloat32}, {CUDA_R_64F, kFloat64}};
  return create(layout, Layout{dtypes.at(type), static_cast<int64_t>(rows), static_cast<int64_t>(columns), leading});
}
cublasStatus_t cublasLtMatrixLayoutDestroy(cublasLtMatrixLayout_t layout) { return destroy(as<Layout>(layout)); }

cublasStatus_t cublasLtMatrixLayoutSetAttribute(cublasLtMatrixLayout_t layout,
                                                cublasLtMatrixLayoutAttribute_t attribute, const void* value,
                                                size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT: return set(as<Layout>(layout).batch, value, bytes);
    case CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET: return set(as<Layout>(layout).batch_stride, value, bytes);
    default: return kInvalid;
  }
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t* operation, cublasComputeType_t compute,
                                        cudaDataType_t scale) {
  return create(operation, Operation{compute, scale});
}
cublasStatus_t cublasLtMatmulDescDestroy(cublasLtMatmulDesc_t operation) { return destroy(as<Operation>(operation)); }

cublasStatus_t cublasLtMatmulDescSetAttribute(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t attribute,
                                              const void* value, size_t bytes) {
  switch (attribute) {
    case CUBLASLT_MATMUL_DESC_TRANSA: return set(as<Operation>(operation).on_a, value, bytes);
    case CUBLASLT_MATMUL_DESC_TRANSB: return set(as<Operation>(operation).on_b, value, bytes);
    case CUBLASLT_MATMUL_DESC_EPILOGUE: return set(as<Operation>(operation).epilogue, value, bytes);
    case CUBLASLT_MATMUL_DESC_BIAS_POINTER: return set(as<Operation>(operation).bias, value, bytes);
    default: return kInvalid;
  }
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t* preference) {
  return create(preference, Preference());
}
cublasStatus_t cublasLtMatmulPreferenceDestroy(cublasLtMatmulPreference_t preference) {
  return destroy(as<Preference>(preference));
}

cublasStatus_t cublasLtMatmulPreferenceSetAttribute(cublasLtMatmulPreference_t handle,
                                                    cublasLtMatmulPreferenceAttributes_t attribute, const void* value,
                                                    size_t bytes) {
  auto& preference = as<Preference>(handle);
  switch (attribute) {
    case CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES: return set(preference.workspace, value, bytes);
    case CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK: return set(preference.reductions, value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES: return set(preference.alignments[0], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES: return set(preference.alignments[1], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES: return set(preference.alignments[2], value, bytes);
    case CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES: return set(preference.alignments[3], value, bytes);
    default: return kInvalid;
  }
}

// The algorithm that it gives needs all the alignment that it was promised.
cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t /*c*/, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t wishes, int wanted,
                                              cublasLtMatmulHeuristicResult_t* results, int* found) {
  const auto& preference = as<Preference>(wishes);
  const cublasStatus_t status = validate(handle, as<Operation>(operation), as<Layout>(a), as<Layout>(b), as<Layout>(d));
  if (status != CUBLAS_STATUS_SUCCESS) return status;
  if (wanted < 1 || preference.reductions != CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE) return kInvalid;
  results[0] = {.workspaceSize = std::min<size_t>(preference.workspace, kWorkspaceBytes),
                .state = CUBLAS_STATUS_SUCCESS};
  for (int i = 0; i < 4; ++i) results[0].algo.data[i] = preference.alignments[i];
  results[0].algo.data[4] = results[0].workspaceSize;
  *found = 1;
  return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void* alpha,
                              const void* a_values, cublasLtMatrixLayout_t a_layout, const void* b_values,
                              cublasLtMatrixLayout_t b_layout, const void* beta, const void* c_values,
                              cublasLtMatrixLayout_t c_layout, void* d_values, cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t* algorithm, void* workspace, size_t workspace_bytes,
                              cudaStream_t stream) {
  const Operation op = as<Operation>(operation);
  const Layout a = as<Layout>(a_layout);
  const Layout b = as<Layout>(b_layout);
  const Layout d = as<Layout>(d_layout);
  if (const cublasStatus_t status = validate(handle, op, a, b, d); status != CUBLAS_STATUS_SUCCESS) return status;
  const auto is_usable = [](const void* values, size_t bytes, uint64_t alignment) {
    return is_on_device(values, bytes) && reinterpret_cast<uintptr_t>(values) % alignment == 0;
  };
  const DType scale = op.scale == CUDA_R_64F ? kFloat64 : kFloat32;
  const double factor = kernels::Input{alpha, scale}[0];
  if (!is_usable(a_values, a.bytes(), algorithm->data[0]) || !is_usable(b_values, b.bytes(), algorithm->data[1]) ||
      !is_usable(d_values, d.bytes(), algorithm->data[3]) || !is_usable(workspace, workspace_bytes, 256) ||
      workspace_bytes < algorithm->data[4] ||
      (op.bias != nullptr && !is_usable(op.bias, d.rows * element_size(d.dtype), 16)) || c_values != d_values ||
      c_layout != d_layout || kernels::Input{beta, scale}[0] != 0) {
    return kInvalid;
  }

  if (!has_room(settings().library_bytes)) return CUBLAS_STATUS_ALLOC_FAILED;

  const bool tf32 = op.compute == CUBLAS_COMPUTE_32F_FAST_TF32;
  count_if(true, &Counts::cublas_products);
  count_if(tf32, &Counts::tf32_products);
  const cudaError_t queued = enqueue(stream, [=] {
    std::memset(workspace, 0xff, workspace_bytes);
    const int64_t k = a.width(op.on_a);
    for (int64_t matrix = 0; matrix < d.batch; ++matrix) {
      const auto rows = lines_of({a_values, a.dtype}, d.rows, k, tf32,
                                 [&](int64_t i, int64_t p) { return a.index(op.on_a, matrix, i, p); });
      const auto columns = lines_of({b_values, b.dtype}, d.columns, k, tf32,
                                    [&](int64_t j, int64_t p) { return b.index(op.on_b, matrix, p, j); });
      for (int64_t at = 0; at < d.rows * d.columns; ++at) {
        const int64_t i = at % d.rows;
        const int64_t j = at / d.rows;
        double sum = 0;
        for (int64_t p = 0; p < k; ++p) sum += rows[i * k + p] * columns[j * k + p];
        const double bias = op.bias != nullptr ? kernels::Input{op.bias, d.dtype}[i] : 0;
        kernels::Output{d_values, d.dtype}.set(d.index(CUBLAS_OP_N, matrix, i, j), factor * sum + bias);
      }
    }
  });
  return queued == cudaSuccess ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
