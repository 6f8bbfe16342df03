// Batch normalization on a GPU.
#include "kernels/cuda/reduce.h"
#include "kernels/norm/batch_norm.h"

namespace wick::kernels::cuda {
namespace {

Lines channels_of(const BatchNormProblem& p) { return {p.channels, p.outer * p.inner, p.inner > 1}; }

// The index of value i of a channel.
WICK_DEVICE int64_t place(const BatchNormProblem& p, int64_t channel, int64_t i) {
  return p.inner == 1 ? i * p.channels + channel : (i / p.inner * p.channels + channel) * p.inner + i % p.inner;
}

// One channel's column of the statistics. The two directions share it, so they agree on where ReLU gives 0.
template <class T>
struct Channel {
  WICK_DEVICE T operator[](BatchNormRow row) const { return element<T>(statistics, row * p.channels + number); }
  WICK_DEVICE T centred(int64_t i) const { return load<T>(p.x, i) - (*this)[kMeanRow]; }
  WICK_DEVICE T before_relu(int64_t i) const { return fma(centred(i), (*this)[kScaleRow], (*this)[kBiasRow]); }
  WICK_DEVICE T undo_relu(Input dy, int64_t i) const { return p.relu && before_relu(i) <= 0 ? 0 : load<T>(dy, i); }

  const BatchNormProblem& p;
  Input statistics;
  int64_t number;
};

template <class T>
WICK_DEVICE void settle(const BatchNormArgs& args, int64_t c, T mean, T variance) {
  const int64_t channels = args.problem.channels;
  const T factor = 1 / sqrt(variance + static_cast<T>(args.epsilon));
  element<T>(args.statistics, kMeanRow * channels + c) = mean;
  element<T>(args.statistics, kScaleRow * channels + c) = load_or(args.weight, c, T(1)) * factor;
  element<T>(args.statistics, kBiasRow * channels + c) = load_or(args.bias, c, T(0));
  element<T>(args.statistics, kFactorRow * channels + c) = factor;
}

// The first pass finds the mean roughly. The second sums distances from that, which do not cancel.
template <class T>
void settle_from_batch(const Context& context, const BatchNormArgs& args) {
  const Lines lines = channels_of(args.problem);
  const auto count = static_cast<T>(larger(lines.size, 1));
  const T unbiasing = count / (count > 1 ? count - 1 : 1);
  const T each = 1 / count;  // a division on the device takes so many registers that some would spill
  const Scratch<T> scratch(context, lines.count);
  T* origins = scratch.data();
  const BatchNormProblem p = args.problem;
  reduce(
      context, lines, T(0), [=] __device__(int64_t c, int64_t i) { return load<T>(p.x, place(p, c, i)); }, Add(),
      [=] __device__(int64_t c, T sum) { origins[c] = sum * each; });
  reduce(
      context, lines, Pair<T>{},
      [=] __device__(int64_t c, int64_t i) {
        const T distance = load<T>(p.x, place(p, c, i)) - origins[c];
        return Pair<T>{distance, distance * distance};
      },
      Add(),
      [=] __device__(int64_t c, Pair<T> sums) {
        const T shift = sums.first * each;
        const T mean = origins[c] + shift;
        const T spread = sums.second * each - shift * shift;
        const T variance = spread < 0 ? 0 : spread;
        settle(args, c, mean, variance);
        if (!args.running_mean || count == 1) return;
        const auto share = static_cast<T>(args.momentum);
        store(args.running_mean, c, (1 - share) * load<T>(args.running_mean, c) + share * mean);
        store(args.running_variance, c, (1 - share) * load<T>(args.running_variance, c) + share * variance * unbiasing);
      });
}

template <class T>
void forward(const Context& context, const BatchNormArgs& args) {
  const BatchNormProblem p = args.problem;
  if (p.training) {
    settle_from_batch<T>(context, args);
  } else {
    for_each(context, p.channels, [=] __device__(int64_t c) {
      settle(args, c, load<T>(args.running_mean, c), load<T>(args.running_variance, c));
    });
  }
  for_each(context, p.outer * p.channels * p.inner, [=] __device__(int64_t i) {
    const T value = Channel<T>{p, args.statistics, i / p.inner % p.channels}.before_relu(i);
    store(args.y, i, (p.relu && value < 0 ? 0 : value) + load_or(args.residual, i, T(0)));
  });
}

template <class T>
void backward(const Context& context, const BatchNormBackwardArgs& args) {
  const BatchNormProblem p = args.problem;
  const auto count = static_cast<T>(larger(p.outer * p.inner, 1));
  const Scratch<Pair<T>> scratch(context, p.channels);
  Pair<T>* means = scratch.data();  // of g h and of g
  if (p.training || args.d_parameters) {
    reduce(
        context, channels_of(p), Pair<T>{},
        [=] __device__(int64_t c, int64_t j) {
          const Channel<T> channel = {p, args.statistics, c};
          const int64_t i = place(p, c, j);
          const T g = channel.undo_relu(args.dy, i);
          return Pair<T>{g * channel.centred(i) * channel[kFactorRow], g};
        },
        Add(),
        [=] __device__(int64_t c, Pair<T> sums) {
          means[c] = {sums.first / count, sums.second / count};
          if (!args.d_parameters) return;
          store(args.d_parameters, c, sums.first);
          store(args.d_parameters, p.channels + c, sums.second);
        });
  }
  for_each(context, args.dx ? p.outer * p.channels * p.inner : 0, [=] __device__(int64_t i) {
    const Channel<T> channel = {p, args.statistics, i / p.inner % p.channels};
    T g = channel.undo_relu(args.dy, i);
    if (p.training)
      g -= means[channel.number].second + channel.centred(i) * channel[kFactorRow] * means[channel.number].first;
    store(args.dx, i, g * channel[kScaleRow]);
  });
}

}  // namespace

void batch_norm(const Context& context, const BatchNormArgs& args) {
  WICK_FOR_FLOATS(forward, args.problem.x.dtype)(context, args);
}

void batch_norm_backward(const Context& context, const BatchNormBackwardArgs& args) {
  WICK_FOR_FLOATS(backward, args.problem.x.dtype)(context, args);
}

}  // namespace wick::kernels::cuda
