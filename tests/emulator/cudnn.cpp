// A strict double of the calls that wick makes to cuDNN, written from its manual. It takes the NHWC format alone.
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>
#include <vector>

#include "kernels/buffer.h"
#include "tests/emulator/devices.h"
#include "tests/emulator/emulator.h"

// cuDNN's headers leave these incomplete.
struct cudnnContext {
  int device;
  cudaStream_t stream = nullptr;
};

// For a filter, n counts the outputs, and c the inputs of one group.
struct cudnnTensorStruct {
  wick::DType dtype = wick::kBool;
  int64_t n = 0, c = 0, h = 0, w = 0;

  int64_t size() const { return n * c * h * w; }
  int64_t index(int64_t image, int64_t channel, int64_t row, int64_t column) const {
    return ((image * h + row) * w + column) * c + channel;
  }
};
struct cudnnFilterStruct : cudnnTensorStruct {};

struct cudnnConvolutionStruct {
  int padding[2], stride[2], dilation[2];
  cudnnDataType_t compute;
  int groups = 1;
  cudnnMathType_t math = CUDNN_DEFAULT_MATH;
};

namespace wick::emulator {
namespace {

constexpr cudnnStatus_t kBad = CUDNN_STATUS_BAD_PARAM;

constexpr cudnnStatus_t kNoRoom = CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED;

enum Role : uint8_t { kX, kWeight, kY };

enum Kind : uint8_t { kMissing, kTransformed, kUnrepeatable, kPlain };
struct Algorithm {
  int number;
  Kind kind;
};

// For each result, in the order of its guess and of speed. Winograd and the FFT are the transformed ones.
std::vector<Algorithm> algorithms_for(Role result) {
  if (result == kX) {
    return {{CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD, kTransformed},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_WINOGRAD_NONFUSED, kTransformed},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT, kTransformed},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_FFT_TILING, kTransformed},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, kUnrepeatable},
            {CUDNN_CONVOLUTION_BWD_DATA_ALGO_1, kPlain}};
  }
  if (result == kWeight) {
    return {{CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD, kMissing},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_WINOGRAD_NONFUSED, kTransformed},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT, kTransformed},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_FFT_TILING, kTransformed},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3, kUnrepeatable},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, kUnrepeatable},
            {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1, kPlain}};
  }
  // All of the real ones repeat. One does not here, so that a forward pass alone can show the switch.
  return {{CUDNN_CONVOLUTION_FWD_ALGO_DIRECT, kMissing},
          {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD, kTransformed},
          {CUDNN_CONVOLUTION_FWD_ALGO_WINOGRAD_NONFUSED, kTransformed},
          {CUDNN_CONVOLUTION_FWD_ALGO_FFT, kTransformed},
          {CUDNN_CONVOLUTION_FWD_ALGO_FFT_TILING, kTransformed},
          {CUDNN_CONVOLUTION_FWD_ALGO_GEMM, kUnrepeatable},
          {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM, kPlain},
          {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM, kPlain}};
}

Kind kind_of(Role result, int number) {
  for (const Algorithm algorithm : algorithms_for(result)) {
    if (algorithm.number == number) return algorithm.kind;
  }
  return kMissing;
}

constexpr size_t workspace_of(int algorithm) { return size_t{256} * (algorithm + 1); }

// A transform mixes the values of many windows, so each result carries a rounding of the largest.
void add_transform_error(std::vector<double>& results) {
  double largest = 0;
  for (const double value : results) largest = std::max(largest, std::abs(value));
  for (double& value : results) value -= largest * 0x1p-24;
}

struct Convolution {
  cudnnHandle_t handle;
  cudnnTensorStruct arrays[3];  // by role
  cudnnConvolutionStruct windows;

  cudnnStatus_t validate() const {
    const auto& [x, weight, y] = arrays;
    const auto outputs = [&](int64_t size, int64_t taps, int d) {
      return 1 + (size + 2 * windows.padding[d] - ((taps - 1) * windows.dilation[d] + 1)) / windows.stride[d];
    };
    const bool sizes = x.n == y.n && x.c == weight.c * windows.groups && y.c == weight.n &&
                       weight.n % windows.groups == 0 && y.h == outputs(x.h, weight.h, 0) &&
                       y.w == outputs(x.w, weight.w, 1);
    const bool types = x.dtype == weight.dtype && x.dtype == y.dtype &&
                       windows.compute == (x.dtype == kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT);
    if (!sizes || !types || handle->device != current_device()) return kBad;
    const bool lacking = x.dtype == kBFloat16 && architecture_of(handle->device) < 80;
    return lacking || settings().libraries_decline ? CUDNN_STATUS_NOT_SUPPORTED_ARCH_MISMATCH : CUDNN_STATUS_SUCCESS;
  }

  template <class Listed>
  cudnnStatus_t list(Role result, bool timed, int wanted, int* count, Listed* listed) const {
    if (const cudnnStatus_t status = validate(); status != CUDNN_STATUS_SUCCESS) return status;
    count_if(timed, &Counts::cudnn_searches);
    const std::vector<Algorithm> algorithms = algorithms_for(result);
    *count = std::min(wanted, static_cast<int>(algorithms.size()));
    for (int i = 0; i < *count; ++i) {
      const auto [number, kind] = algorithms[i];
      listed[i] = {.algo = static_cast<decltype(listed->algo)>(number),
                   .status = kind == kMissing ? CUDNN_STATUS_NOT_SUPPORTED : CUDNN_STATUS_SUCCESS,
                   .memory = workspace_of(number),
                   .determinism = kind == kUnrepeatable ? CUDNN_NON_DETERMINISTIC : CUDNN_DETERMINISTIC,
                   .mathType = element_size(arrays[kX].dtype) == 2 ? CUDNN_TENSOR_OP_MATH : CUDNN_DEFAULT_MATH};
    }
    return CUDNN_STATUS_SUCCESS;
  }

  cudnnStatus_t size_workspace(Role result, int algorithm, size_t* bytes) const {
    *bytes = workspace_of(algorithm);
    return kind_of(result, algorithm) == kMissing ? CUDNN_STATUS_NOT_SUPPORTED : validate();
  }

  // Calls body(places) with the indices of the three factors of each product.
  template <class Body>
  void for_each_product(const Body& body) const {
    const auto& [x, weight, y] = arrays;
    for (int64_t at = 0; at < y.size(); ++at) {
      const int64_t out = at % y.c;
      const int64_t first = out / (y.c / windows.groups) * weight.c;
      for (int64_t tap = 0; tap < weight.h * weight.w; ++tap) {
        const int64_t row =
            at / y.c / y.w % y.h * windows.stride[0] - windows.padding[0] + tap / weight.w * windows.dilation[0];
        const int64_t column =
            at / y.c % y.w * windows.stride[1] - windows.padding[1] + tap % weight.w * windows.dilation[1];
        if (row < 0 || row >= x.h || column < 0 || column >= x.w) continue;
        const int64_t pixel = x.index(at / y.c / y.w / y.h, first, row, column);
        const int64_t taps = weight.index(out, 0, tap / weight.w, tap % weight.w);
        for (int64_t in = 0; in < weight.c; ++in) body({pixel + in, taps + in, at});
      }
    }
  }

  cudnnStatus_t run(Role result, const void* x, const void* weight, const void* y, const void* alpha, const void* beta,
                    int algorithm, void* workspace, size_t workspace_bytes) const {
    if (const cudnnStatus_t status = validate(); status != CUDNN_STATUS_SUCCESS) return status;
    const std::array<const void*, 3> values = {x, weight, y};
    const DType dtype = arrays[kX].dtype;
    for (const Role role : {kX, kWeight, kY}) {
      if (!is_on_device(values[role], arrays[role].size() * element_size(dtype))) return kBad;
    }
    const DType scale = dtype == kFloat64 ? kFloat64 : kFloat32;
    const Kind kind = kind_of(result, algorithm);
    if (kind == kMissing || workspace_bytes < workspace_of(algorithm) || !is_on_device(workspace, workspace_bytes) ||
        kernels::Input{alpha, scale}[0] != 1 || kernels::Input{beta, scale}[0] != 0) {
      return kBad;
    }
    if (!has_room(settings().library_bytes)) return kNoRoom;
    count_if(true, &Counts::cudnn_convolutions);
    count_if(kind == kUnrepeatable, &Counts::unrepeatable_convolutions);
    count_if(dtype == kFloat32 && windows.math != CUDNN_FMA_MATH, &Counts::tf32_products);
    const cudaError_t queued = enqueue(handle->stream, [=, *this] {
      std::memset(workspace, 0xff, workspace_bytes);
      std::vector<double> wide[3];
      for (const Role role : {kX, kWeight, kY}) {
        wide[role].resize(arrays[role].size());
        for (int64_t i = 0; role != result && i < arrays[role].size(); ++i)
          wide[role][i] = kernels::Input{values[role], dtype}[i];
      }
      const int first = (result + 1) % 3;
      const int second = (result + 2) % 3;
      for_each_product([&](const std::array<int64_t, 3>& at) {
        wide[result][at[result]] += wide[first][at[first]] * wide[second][at[second]];
      });
      if (kind == kTransformed) add_transform_error(wide[result]);
      for (int64_t i = 0; i < arrays[result].size(); ++i)
        kernels::Output{const_cast<void*>(values[result]), dtype}.set(i, wide[result][i]);
    });
    return queued == cudaSuccess ? CUDNN_STATUS_SUCCESS : CUDNN_STATUS_EXECUTION_FAILED;
  }
};

template <class Own>
cudnnStatus_t create(Own** handle) {
  *handle = new Own();
  return CUDNN_STATUS_SUCCESS;
}

template <class Own>
cudnnStatus_t destroy(Own* handle) {
  delete handle;
  return CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t describe(cudnnTensorStruct* array, cudnnTensorFormat_t format, cudnnDataType_t type, int n, int c, int h,
                       int w) {
  const std::map<cudnnDataType_t, DType> dtypes = {{CUDNN_DATA_HALF, kFloat16},
                                                   {CUDNN_DATA_BFLOAT16, kBFloat16},
                                                   {CUDNN_DATA_FLOAT, kFloat32},
                                                   {CUDNN_DATA_DOUBLE, kFloat64}};
  *array = {dtypes.at(type), n, c, h, w};
  return format == CUDNN_TENSOR_NHWC && n > 0 && c > 0 && h > 0 && w > 0 ? CUDNN_STATUS_SUCCESS : kBad;
}

}  // namespace
}  // namespace wick::emulator

using namespace wick::emulator;
using Image = cudnnTensorDescriptor_t;
using Filter = cudnnFilterDescriptor_t;
using Windows = cudnnConvolutionDescriptor_t;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the toolkit's names are not in our style
size_t cudnnGetVersion() { return CUDNN_VERSION; }
const char* cudnnGetErrorString(cudnnStatus_t /*status*/) { return "the double of cuDNN refuses the call"; }

cudnnStatus_t cudnnCreate(cudnnHandle_t* handle) {
  if (!has_room(settings().library_bytes)) return kNoRoom;
  static cudnnContext contexts[] = {{0}, {1}};
  *handle = &contexts[current_device()];
  return CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetStream(cudnnHandle_t handle, cudaStream_t stream) {
  return handle->stream = stream, CUDNN_STATUS_SUCCESS;
}

cudnnStatus_t cudnnCreateTensorDescriptor(Image* image) { return create(image); }
cudnnStatus_t cudnnCreateFilterDescriptor(Filter* filter) { return create(filter); }
cudnnStatus_t cudnnCreateConvolutionDescriptor(Windows* windows) { return create(windows); }
cudnnStatus_t cudnnDestroyTensorDescriptor(Image image) { return destroy(image); }
cudnnStatus_t cudnnDestroyFilterDescriptor(Filter filter) { return destroy(filter); }
cudnnStatus_t cudnnDestroyConvolutionDescriptor(Windows windows) { return destroy(windows); }

cudnnStatus_t cudnnSetTensor4dDescriptor(Image image, cudnnTensorFormat_t format, cudnnDataType_t type, int n, int c,
                                         int h, int w) {
  return describe(image, format, type, n, c, h, w);
}
cudnnStatus_t cudnnSetFilter4dDescriptor(Filter filter, cudnnDataType_t type, cudnnTensorFormat_t format, int k, int c,
                                         int h, int w) {
  return describe(filter, format, type, k, c, h, w);
}

cudnnStatus_t cudnnSetConvolution2dDescriptor(Windows windows, int pad_h, int pad_w, int stride_h, int stride_w,
                                              int dilation_h, int dilation_w, cudnnConvolutionMode_t mode,
                                              cudnnDataType_t compute) {
  *windows = {{pad_h, pad_w}, {stride_h, stride_w}, {dilation_h, dilation_w}, compute};
  const bool valid = pad_h >= 0 && pad_w >= 0 && stride_h > 0 && stride_w > 0 && dilation_h > 0 && dilation_w > 0;
  return valid && mode == CUDNN_CROSS_CORRELATION ? CUDNN_STATUS_SUCCESS : kBad;
}
cudnnStatus_t cudnnSetConvolutionGroupCount(Windows windows, int groups) {
  return windows->groups = groups, CUDNN_STATUS_SUCCESS;
}
cudnnStatus_t cudnnSetConvolutionMathType(Windows windows, cudnnMathType_t math) {
  return windows->math = math, CUDNN_STATUS_SUCCESS;
}

// The arguments have these names in all twelve.
#define WICK_CONVOLUTION (Convolution{handle, {*x, *weight, *y}, *windows})

cudnnStatus_t cudnnGetConvolutionForwardAlgorithm_v7(cudnnHandle_t handle, Image x, Filter weight, Windows windows,
                                                     Image y, int wanted, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* listed) {
  return WICK_CONVOLUTION.list(kY, false, wanted, count, listed);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataAlgorithm_v7(cudnnHandle_t handle, Filter weight, Image y, Windows windows,
                                                          Image x, int wanted, int* count,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* listed) {
  return WICK_CONVOLUTION.list(kX, false, wanted, count, listed);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterAlgorithm_v7(cudnnHandle_t handle, Image x, Image y, Windows windows,
                                                            Filter weight, int wanted, int* count,
                                                            cudnnConvolutionBwdFilterAlgoPerf_t* listed) {
  return WICK_CONVOLUTION.list(kWeight, false, wanted, count, listed);
}

cudnnStatus_t cudnnFindConvolutionForwardAlgorithmEx(cudnnHandle_t handle, Image x, const void* /*x_values*/,
                                                     Filter weight, const void* /*weight_values*/, Windows windows,
                                                     Image y, void* /*y_values*/, int wanted, int* count,
                                                     cudnnConvolutionFwdAlgoPerf_t* listed, void* workspace,
                                                     size_t bytes) {
  return is_on_device(workspace, bytes) ? WICK_CONVOLUTION.list(kY, true, wanted, count, listed) : kBad;
}
cudnnStatus_t cudnnFindConvolutionBackwardDataAlgorithmEx(cudnnHandle_t handle, Filter weight,
                                                          const void* /*weight_values*/, Image y,
                                                          const void* /*y_values*/, Windows windows, Image x,
                                                          void* /*x_values*/, int wanted, int* count,
                                                          cudnnConvolutionBwdDataAlgoPerf_t* listed, void* workspace,
                                                          size_t bytes) {
  return is_on_device(workspace, bytes) ? WICK_CONVOLUTION.list(kX, true, wanted, count, listed) : kBad;
}
cudnnStatus_t cudnnFindConvolutionBackwardFilterAlgorithmEx(cudnnHandle_t handle, Image x, const void* /*x_values*/,
                                                            Image y, const void* /*y_values*/, Windows windows,
                                                            Filter weight, void* /*weight_values*/, int wanted,
                                                            int* count, cudnnConvolutionBwdFilterAlgoPerf_t* listed,
                                                            void* workspace, size_t bytes) {
  return is_on_device(workspace, bytes) ? WICK_CONVOLUTION.list(kWeight, true, wanted, count, listed) : kBad;
}

cudnnStatus_t cudnnGetConvolutionForwardWorkspaceSize(cudnnHandle_t handle, Image x, Filter weight, Windows windows,
                                                      Image y, cudnnConvolutionFwdAlgo_t algorithm, size_t* bytes) {
  return WICK_CONVOLUTION.size_workspace(kY, algorithm, bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardDataWorkspaceSize(cudnnHandle_t handle, Filter weight, Image y,
                                                           Windows windows, Image x,
                                                           cudnnConvolutionBwdDataAlgo_t algorithm, size_t* bytes) {
  return WICK_CONVOLUTION.size_workspace(kX, algorithm, bytes);
}
cudnnStatus_t cudnnGetConvolutionBackwardFilterWorkspaceSize(cudnnHandle_t handle, Image x, Image y, Windows windows,
                                                             Filter weight, cudnnConvolutionBwdFilterAlgo_t algorithm,
                                                             size_t* bytes) {
  return WICK_CONVOLUTION.size_workspace(kWeight, algorithm, bytes);
}

cudnnStatus_t cudnnConvolutionForward(cudnnHandle_t handle, const void* alpha, Image x, const void* x_values,
                                      Filter weight, const void* weight_values, Windows windows,
                                      cudnnConvolutionFwdAlgo_t algorithm, void* workspace, size_t bytes,
                                      const void* beta, Image y, void* y_values) {
  return WICK_CONVOLUTION.run(kY, x_values, weight_values, y_values, alpha, beta, algorithm, workspace, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardData(cudnnHandle_t handle, const void* alpha, Filter weight,
                                           const void* weight_values, Image y, const void* y_values, Windows windows,
                                           cudnnConvolutionBwdDataAlgo_t algorithm, void* workspace, size_t bytes,
                                           const void* beta, Image x, void* x_values) {
  return WICK_CONVOLUTION.run(kX, x_values, weight_values, y_values, alpha, beta, algorithm, workspace, bytes);
}
cudnnStatus_t cudnnConvolutionBackwardFilter(cudnnHandle_t handle, const void* alpha, Image x, const void* x_values,
                                             Image y, const void* y_values, Windows windows,
                                             cudnnConvolutionBwdFilterAlgo_t algorithm, void* workspace, size_t bytes,
                                             const void* beta, Filter weight, void* weight_values) {
  return WICK_CONVOLUTION.run(kWeight, x_values, weight_values, y_values, alpha, beta, algorithm, workspace, bytes);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
