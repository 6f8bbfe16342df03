// Computes log-mel features as two matrix products. For frames of 400 samples that takes no longer than an FFT.
#include "data/audio/log_mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "wick/factories.h"
#include "wick/ops.h"

namespace wick::data {
namespace {

constexpr double kLeastPower = 1e-10;

// Slaney's scale is linear up to 1000 Hz, which is 15 mels. From there, 27 mels are a factor of 6.4.
double mels_of(double hertz) {
  return hertz < 1000 ? hertz * 15 / 1000 : 15 + 27 * std::log(hertz / 1000) / std::log(6.4);
}
double hertz_of(double mels) { return mels < 15 ? mels * 1000 / 15 : 1000 * std::pow(6.4, (mels - 15) / 27); }

double share(int64_t part, int64_t whole) { return static_cast<double>(part) / static_cast<double>(whole); }

}  // namespace

LogMel::LogMel(int64_t rate, int64_t length, int64_t hop, int64_t bands, double top)
    : rate_(rate), length_(length), hop_(hop) {
  const int64_t bins = length / 2 + 1;
  std::vector<double> cosines(length);
  std::vector<double> sines(length);
  for (int64_t i = 0; i < length; ++i) {
    cosines[i] = std::cos(2 * std::numbers::pi * share(i, length));
    sines[i] = std::sin(2 * std::numbers::pi * share(i, length));
  }
  waves_ = empty({2 * bins, length});
  auto* wave = waves_.data_ptr<float>();
  for (const std::vector<double>* values : {&cosines, &sines}) {
    for (int64_t bin = 0; bin < bins; ++bin) {
      for (int64_t i = 0; i < length; ++i)
        *wave++ = static_cast<float>((*values)[bin * i % length] * (1 - cosines[i]) / 2);
    }
  }

  filters_ = empty({bands, bins});
  auto* weight = filters_.data_ptr<float>();
  const auto corner = [&](int64_t i) { return hertz_of(mels_of(top) * share(i, bands + 1)); };
  for (int64_t band = 0; band < bands; ++band) {
    const double low = corner(band);
    const double middle = corner(band + 1);
    const double high = corner(band + 2);
    for (int64_t bin = 0; bin < bins; ++bin) {
      const double hertz = share(bin * (rate / 2), bins - 1);
      const double height = std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      *weight++ = static_cast<float>(std::max(height, 0.0) * 2 / (high - low));
    }
  }
}

LogMelReader::LogMelReader(const LogMel& mel, const Audio& audio, double max_seconds, int64_t least_frames,
                           std::optional<int64_t> channel)
    : mel_(mel), reader_(audio, {mel.rate_, max_seconds}, channel), least_samples_(least_frames * mel.hop_) {
  fill(mel.length_);
  const std::vector<float> start(held_.begin() + 1, held_.begin() + 1 + mel.length_ / 2);
  held_.insert(held_.begin(), start.rbegin(), start.rend());
}

void LogMelReader::fill(int64_t size) {
  while (!has_ended_ && std::ssize(held_) < size) {
    const int64_t before = std::ssize(held_);
    has_ended_ = !reader_.read(held_);
    samples_ += std::ssize(held_) - before;
    if (!has_ended_) continue;
    held_.resize(held_.size() + std::max<int64_t>(least_samples_ - samples_, 0));
    const std::vector<float> end(held_.rbegin() + 1, held_.rbegin() + 1 + mel_.length_ / 2);
    held_.insert(held_.end(), end.begin(), end.end());
  }
}

Tensor LogMelReader::read(int64_t count) {
  fill(count * mel_.hop_ + mel_.length_);  // which leaves enough to mirror, should the end come next
  if (has_ended_) count = std::min(count, std::max(samples_, least_samples_) / mel_.hop_ - frames_);
  const int64_t bins = mel_.filters_.size(1);
  const Tensor frames = from_blob(held_.data(), {count, mel_.length_}, {mel_.hop_, 1});
  const Tensor squares = linear(frames, mel_.waves_).square();
  const Tensor power = linear(squares.narrow(1, 0, bins) + squares.narrow(1, bins, bins), mel_.filters_);
  held_.erase(held_.begin(), held_.begin() + count * mel_.hop_);
  frames_ += count;
  return log(clamp(power, kLeastPower)) * std::numbers::log10e;
}

}  // namespace wick::data
