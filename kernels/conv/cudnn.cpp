// The convolution through cuDNN, with images and weights channels-last.
#include <cudnn.h>

#include <algorithm>
#include <array>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "kernels/conv/variants.h"
#include "kernels/cuda/check.h"
#include "kernels/cuda/library.h"

namespace wick::kernels::cuda {
namespace {

constexpr size_t kLargestWorkspace = size_t{256} << 20U;

struct Cudnn : Library {
  Cudnn() : Library("libcudnn.so." + std::to_string(CUDNN_MAJOR), "cudnnCreate") {}
  WICK_IMPORT(cudnnGetVersion);
  WICK_IMPORT(cudnnGetErrorString);
  WICK_IMPORT(cudnnCreate);
  WICK_IMPORT(cudnnSetStream);
  WICK_IMPORT(cudnnCreateTensorDescriptor);
  WICK_IMPORT(cudnnDestroyTensorDescriptor);
  WICK_IMPORT(cudnnSetTensor4dDescriptor);
  WICK_IMPORT(cudnnCreateFilterDescriptor);
  WICK_IMPORT(cudnnDestroyFilterDescriptor);
  WICK_IMPORT(cudnnSetFilter4dDescriptor);
  WICK_IMPORT(cudnnCreateConvolutionDescriptor);
  WICK_IMPORT(cudnnDestroyConvolutionDescriptor);
  WICK_IMPORT(cudnnSetConvolution2dDescriptor);
  WICK_IMPORT(cudnnSetConvolutionGroupCount);
  WICK_IMPORT(cudnnSetConvolutionMathType);
  WICK_IMPORT(cudnnGetConvolutionForwardAlgorithm_v7);
  WICK_IMPORT(cudnnFindConvolutionForwardAlgorithmEx);
  WICK_IMPORT(cudnnGetConvolutionForwardWorkspaceSize);
  WICK_IMPORT(cudnnConvolutionForward);
  WICK_IMPORT(cudnnGetConvolutionBackwardDataAlgorithm_v7);
  WICK_IMPORT(cudnnFindConvolutionBackwardDataAlgorithmEx);
  WICK_IMPORT(cudnnGetConvolutionBackwardDataWorkspaceSize);
  WICK_IMPORT(cudnnConvolutionBackwardData);
  WICK_IMPORT(cudnnGetConvolutionBackwardFilterAlgorithm_v7);
  WICK_IMPORT(cudnnFindConvolutionBackwardFilterAlgorithmEx);
  WICK_IMPORT(cudnnGetConvolutionBackwardFilterWorkspaceSize);
  WICK_IMPORT(cudnnConvolutionBackwardFilter);
};

const Cudnn& cudnn() {
  static const Cudnn library;
  return library;
}

void check(cudnnStatus_t status, const char* call) {
  if (status == CUDNN_STATUS_SUCCESS) return;
  const std::string text = std::string(call) + ": " + cudnn().cudnnGetErrorString(status);
  if (status == CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED ||
      status == CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED) {
    throw OutOfMemory(text);
  }
  throw Error(text);
}

// If a call has neither succeeded nor failed, cuDNN has no way to do what was asked.
bool has_failed(cudnnStatus_t status) {
  return status != CUDNN_STATUS_SUCCESS && CUDNN_STATUS_CATEGORY(status) != CUDNN_STATUS_NOT_SUPPORTED;
}

template <class Function, class... Arguments>
bool is_possible(const char* call, Function Cudnn::*function, Arguments... arguments) {
  const cudnnStatus_t status = status_with_room(has_failed, cudnn().*function, arguments...);
  if (has_failed(status)) check(status, call);
  return status == CUDNN_STATUS_SUCCESS;
}

#define WICK_CALL(function, ...) check(status_with_room(has_failed, cudnn().function, __VA_ARGS__), #function)

template <class Handle>
Owned<Handle, cudnnStatus_t> create(cudnnStatus_t (*make)(Handle*), cudnnStatus_t (*destroy)(Handle)) {
  Handle handle = nullptr;
  check(make(&handle), "creating a cuDNN descriptor");
  return {handle, destroy};
}

// A convolution in cuDNN's terms.
struct Description {
  Description(const ConvShape& s, DType dtype, bool allow_tf32)
      : math(element_size(dtype) == 2 ? CUDNN_TENSOR_OP_MATH
             : allow_tf32             ? CUDNN_DEFAULT_MATH
                                      : CUDNN_FMA_MATH) {
    const cudnnDataType_t wide = dtype == kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
    const cudnnDataType_t type = dtype == kFloat16 ? CUDNN_DATA_HALF : dtype == kBFloat16 ? CUDNN_DATA_BFLOAT16 : wide;
    const auto n = [](int64_t size) { return static_cast<int>(size); };
    WICK_CALL(cudnnSetTensor4dDescriptor, x.get(), CUDNN_TENSOR_NHWC, type, n(s.batch), n(s.groups * s.in_channels),
              n(s.rows.input), n(s.columns.input));
    WICK_CALL(cudnnSetTensor4dDescriptor, y.get(), CUDNN_TENSOR_NHWC, type, n(s.batch), n(s.groups * s.out_channels),
              n(s.rows.output), n(s.columns.output));
    WICK_CALL(cudnnSetFilter4dDescriptor, weight.get(), type, CUDNN_TENSOR_NHWC, n(s.groups * s.out_channels),
              n(s.in_channels), n(s.rows.taps), n(s.columns.taps));
    WICK_CALL(cudnnSetConvolution2dDescriptor, windows.get(), n(s.rows.padding), n(s.columns.padding), n(s.rows.stride),
              n(s.columns.stride), n(s.rows.dilation), n(s.columns.dilation), CUDNN_CROSS_CORRELATION, wide);
    WICK_CALL(cudnnSetConvolutionGroupCount, windows.get(), n(s.groups));
    use(math);
  }

  // An algorithm that is listed with the default math could use TF32, and one that converts could use float16.
  void use(cudnnMathType_t listed) const {
    WICK_CALL(cudnnSetConvolutionMathType, windows.get(), math == CUDNN_TENSOR_OP_MATH ? listed : math);
  }

  cudnnMathType_t math;
  Owned<cudnnTensorDescriptor_t, cudnnStatus_t> x =
      create(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Owned<cudnnTensorDescriptor_t, cudnnStatus_t> y =
      create(cudnn().cudnnCreateTensorDescriptor, cudnn().cudnnDestroyTensorDescriptor);
  Owned<cudnnFilterDescriptor_t, cudnnStatus_t> weight =
      create(cudnn().cudnnCreateFilterDescriptor, cudnn().cudnnDestroyFilterDescriptor);
  Owned<cudnnConvolutionDescriptor_t, cudnnStatus_t> windows =
      create(cudnn().cudnnCreateConvolutionDescriptor, cudnn().cudnnDestroyConvolutionDescriptor);
};

// The functions for the three results take the same arguments: two operands, the windows and the result.
// Only the algorithms that sum each window by itself are used. With Winograd or the FFT, a large value spoils results
// whose windows do not hold it.
template <ConvResult Result>
struct Direction;

template <>
struct Direction<ConvResult::kY> {
  using Listed = cudnnConvolutionFwdAlgoPerf_t;
  static constexpr std::array kDirect = {CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_GEMM,
                                         CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM,
                                         CUDNN_CONVOLUTION_FWD_ALGO_GEMM, CUDNN_CONVOLUTION_FWD_ALGO_DIRECT};
  static constexpr auto kFunctions =
      std::tuple(&Cudnn::cudnnGetConvolutionForwardAlgorithm_v7, &Cudnn::cudnnFindConvolutionForwardAlgorithmEx,
                 &Cudnn::cudnnGetConvolutionForwardWorkspaceSize, &Cudnn::cudnnConvolutionForward);
  static auto operands(const Description& d, const ConvArgs& args) {
    return std::tuple(d.x.get(), args.x.data, d.weight.get(), args.weight.data, d.y.get());
  }
};

template <>
struct Direction<ConvResult::kX> {
  using Listed = cudnnConvolutionBwdDataAlgoPerf_t;
  static constexpr std::array kDirect = {CUDNN_CONVOLUTION_BWD_DATA_ALGO_0, CUDNN_CONVOLUTION_BWD_DATA_ALGO_1};
  static constexpr auto kFunctions = std::tuple(
      &Cudnn::cudnnGetConvolutionBackwardDataAlgorithm_v7, &Cudnn::cudnnFindConvolutionBackwardDataAlgorithmEx,
      &Cudnn::cudnnGetConvolutionBackwardDataWorkspaceSize, &Cudnn::cudnnConvolutionBackwardData);
  static auto operands(const Description& d, const ConvArgs& args) {
    return std::tuple(d.weight.get(), args.weight.data, d.y.get(), args.y.data, d.x.get());
  }
};

template <>
struct Direction<ConvResult::kWeight> {
  using Listed = cudnnConvolutionBwdFilterAlgoPerf_t;
  static constexpr std::array kDirect = {CUDNN_CONVOLUTION_BWD_FILTER_ALGO_0, CUDNN_CONVOLUTION_BWD_FILTER_ALGO_1,
                                         CUDNN_CONVOLUTION_BWD_FILTER_ALGO_3};
  static constexpr auto kFunctions = std::tuple(
      &Cudnn::cudnnGetConvolutionBackwardFilterAlgorithm_v7, &Cudnn::cudnnFindConvolutionBackwardFilterAlgorithmEx,
      &Cudnn::cudnnGetConvolutionBackwardFilterWorkspaceSize, &Cudnn::cudnnConvolutionBackwardFilter);
  static auto operands(const Description& d, const ConvArgs& args) {
    return std::tuple(d.x.get(), args.x.data, d.y.get(), args.y.data, d.weight.get());
  }
};

// Holds a device's handle, which serves one thread at a time, and points it at the context's stream.
class Session {
 public:
  explicit Session(const Context& context) : lock_(mutex()) {
    static std::map<int, cudnnHandle_t> handles;
    cudnnHandle_t& own = handles[context.gpu()->device];
    if (own == nullptr) {
      cudnnHandle_t made = nullptr;
      WICK_CALL(cudnnCreate, &made);
      own = made;
    }
    WICK_CALL(cudnnSetStream, own, stream_of(context));
    handle_ = own;
  }
  cudnnHandle_t handle() const { return handle_; }

 private:
  static std::mutex& mutex() {
    static std::mutex all;
    return all;
  }
  std::lock_guard<std::mutex> lock_;
  cudnnHandle_t handle_;
};

// The first algorithm that suits the switches: in the order of cuDNN's guess or, with `benchmark`, of their times.
template <ConvResult Result, class Listed = typename Direction<Result>::Listed>
std::optional<Listed> choose(const Context& context, cudnnHandle_t handle, const Description& d, const ConvArgs& args) {
  const auto [guess, measure, size_workspace, run] = Direction<Result>::kFunctions;
  const auto [first, first_values, second, second_values, result] = Direction<Result>::operands(d, args);
  constexpr int kMost = 32;
  Listed listed[kMost];
  int count = 0;
  const auto is_usable = [](const Listed& one) {
    return one.status == CUDNN_STATUS_SUCCESS && std::ranges::count(Direction<Result>::kDirect, one.algo) != 0;
  };
  if (!is_possible("listing cuDNN's algorithms", guess, handle, first, second, d.windows.get(), result, kMost, &count,
                   listed)) {
    return {};
  }
  if (context.gpu()->benchmark) {
    size_t bytes = 0;
    for (int i = 0; i < count; ++i) {
      if (is_usable(listed[i]) && listed[i].memory <= kLargestWorkspace) bytes = std::max(bytes, listed[i].memory);
    }
    const Scratch<char> workspace(context, static_cast<int64_t>(bytes));
    if (!is_possible("timing cuDNN's algorithms", measure, handle, first, first_values, second, second_values,
                     d.windows.get(), result, args.result.data, kMost, &count, listed, workspace.data(), bytes)) {
      return {};
    }
  }
  for (int i = 0; i < count; ++i) {
    Listed& one = listed[i];
    if (!is_usable(one) || (context.gpu()->deterministic && one.determinism != CUDNN_DETERMINISTIC)) continue;
    d.use(one.mathType);
    const bool sized = is_possible("sizing cuDNN's workspace", size_workspace, handle, first, second, d.windows.get(),
                                   result, one.algo, &one.memory);
    if (sized && one.memory <= kLargestWorkspace) return one;
  }
  return {};
}

// All that the choice depends on.
std::vector<int64_t> key_of(const Gpu& gpu, const ConvShape& s, DType dtype) {
  std::vector<int64_t> key = {gpu.device, gpu.allow_tf32, gpu.benchmark, gpu.deterministic, static_cast<int>(dtype),
                              s.batch,    s.groups,       s.in_channels, s.out_channels};
  for (const ConvAxis& axis : {s.rows, s.columns})
    key.insert(key.end(), {axis.input, axis.taps, axis.stride, axis.padding, axis.dilation});
  return key;
}

template <ConvResult Result>
bool convolve(const Context& context, const ConvArgs& args) {
  const Session session(context);
  const Description d(args.shape, args.result.dtype, context.gpu()->allow_tf32);
  static std::map<std::vector<int64_t>, std::optional<typename Direction<Result>::Listed>>
      choices;  // under the session
  const std::vector<int64_t> key = key_of(*context.gpu(), args.shape, args.result.dtype);
  if (!choices.contains(key)) choices.emplace(key, choose<Result>(context, session.handle(), d, args));
  const auto& choice = choices.at(key);
  if (!choice) return false;

  d.use(choice->mathType);
  const Scratch<char> workspace(context, static_cast<int64_t>(choice->memory));
  const Factors factors(args.result.dtype);
  const auto [first, first_values, second, second_values, result] = Direction<Result>::operands(d, args);
  return is_possible("cuDNN's convolution", std::get<3>(Direction<Result>::kFunctions), session.handle(), factors.one,
                     first, first_values, second, second_values, d.windows.get(), choice->algo, workspace.data(),
                     choice->memory, factors.zero, result, args.result.data);
}

}  // namespace

int64_t cudnn_version() { return cudnn().is_whole() ? static_cast<int64_t>(cudnn().cudnnGetVersion()) : 0; }

bool conv_suits_cudnn(const ConvArgs& args) {
  const ConvShape& s = args.shape;
  const auto suits = [&](Input array) { return !array || (array.dtype == args.result.dtype && is_aligned(array, 16)); };
  const auto fits = [](int64_t size) { return size > 0 && size <= INT32_MAX; };
  // A transposed convolution's output padding can make x longer than any that gives this y.
  const auto is_usual = [&](const ConvAxis& axis) {
    const int64_t slack = axis.input + 2 * axis.padding - (axis.taps - 1) * axis.dilation - 1;
    return slack >= 0 && slack / axis.stride + 1 == axis.output && fits(axis.input + 2 * axis.padding);
  };
  return suits(args.x) && suits(args.y) && suits(args.weight) && suits(args.result) && fits(s.x_size()) &&
         fits(s.y_size()) && fits(s.weight_size()) && is_usual(s.rows) && is_usual(s.columns);
}

template <ConvResult Result>
void conv_cudnn(const Context& context, const ConvArgs& args) {
  const ConvShape& s = args.shape;
  constexpr bool kIsWeight = Result == ConvResult::kWeight;
  ReorderedWeight reordered(context, args);
  const Scratch<char> gradient(context, kIsWeight ? s.weight_size() * element_size(args.result.dtype) : 0);
  if (kIsWeight) reordered.args.result.data = gradient.data();
  if (!unless_out_of_memory([&] { return convolve<Result>(context, reordered.args); }))
    return kernel_for(Result).run_after(Backend::kCudnn, context, args);

  if (kIsWeight) reorder_weight(context, s, reordered.args.result, args.result, /*back=*/true);
  if (!args.bias) return;
  const bool is_y = Result == ConvResult::kY;
  add_bias(context, args.bias, s.groups * (is_y ? s.out_channels : s.in_channels), args.result,
           is_y ? s.y_size() : s.x_size());
}

WICK_INSTANTIATE_CONV(conv_cudnn);

}  // namespace wick::kernels::cuda
