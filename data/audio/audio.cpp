// Opens recordings, and reads them: the limits, the mix of the channels, and soxr's resampling.
#include <algorithm>
#include <cmath>
#include <filesystem>

#include "data/audio/reader.h"
#include "data/audio/sound_file.h"
#include "runtime/format.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::data {
namespace {

constexpr int64_t kLowestRate = 1000;
constexpr int64_t kHighestRate = 1'000'000;
constexpr int64_t kMostChannels = 1024;  // as in libsndfile
constexpr int64_t kPiece = 16384;        // samples, before and after resampling
// Silence in many channels at a high rate takes few bytes, and long to decode. So samples count as well as seconds.
constexpr double kSamplesPerSecond = 192'000;
// Unrelated channels sum to at least the energy of the loudest. This is 13 dB less.
constexpr double kCancelled = 0.05;

void check_rate(const std::string& where, int64_t rate) {
  if (rate < kLowestRate || rate > kHighestRate)
    fail(printable(where), "the sample rate must be from ", kLowestRate, " to ", kHighestRate, " Hz, not ", rate);
}

}  // namespace

Audio::Audio(Source source) : source_(std::make_shared<const Source>(std::move(source))) {
  check_rate(name(), SoundFile(*source_).rate());
}

Audio Audio::open(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) ? Audio(Source{path}) : decode(read_file(path), path);
}

Audio Audio::decode(std::string bytes, const std::string& name) { return Audio(Source{name, std::move(bytes)}); }

Audio::Audio(const Tensor& samples, int64_t rate) {
  if (!samples.defined() || !samples.is_floating_point()) fail("audio", "the samples must be floats from -1 to 1");
  if (samples.dim() != 1 && (samples.dim() != 2 || samples.size(1) < 1 || samples.size(1) > kMostChannels))
    fail("audio", "the samples must be [frames] or [frames, channels], not ", samples.sizes());
  check_rate("audio", rate);
  const Tensor frames = samples.dim() == 1 ? samples.detach().unsqueeze(1) : samples.detach();
  source_ = std::make_shared<const Source>(Source{.name = "audio", .samples = frames, .rate = rate});
}

const std::string& Audio::name() const { return source_->name; }

Tensor Audio::samples(const SampleOptions& options) const {
  AudioReader reader(*this, options);
  std::vector<float> all;
  while (reader.read(all)) {
  }
  return tensor(all);
}

AudioReader::AudioReader(Audio audio, const SampleOptions& options, std::optional<int64_t> channel)
    : audio_(std::move(audio)), options_(options), only_channel_(channel) {
  check_rate("audio", options.rate);
  if (!(options.max_seconds > 0)) fail("audio", "max_seconds must be positive, not ", options.max_seconds);
  const Audio::Source& source = *audio_.source_;
  if (!source.samples.defined()) file_ = std::make_unique<SoundFile>(source);
  rate_ = file_ ? file_->rate() : source.rate;
  channels_ = file_ ? file_->channels() : source.samples.size(1);
  energies_.resize(channels_);
  check_rate(source.name, rate_);
  check_length(file_ ? file_->frames() : source.samples.size(0));
  if (rate_ == options.rate) return;

  soxr_error_t error = nullptr;
  const soxr_quality_spec_t quality = soxr().soxr_quality_spec(SOXR_HQ, 0);
  resampler_ = {soxr().soxr_create(static_cast<double>(rate_), static_cast<double>(options.rate), 1, &error, nullptr,
                                   &quality, nullptr),
                soxr().soxr_delete};
  if (error != nullptr) fail("soxr", error);
}

AudioReader::~AudioReader() = default;

void AudioReader::check_length(int64_t frames) const {
  const auto count = static_cast<double>(frames);
  const double most = options_.max_seconds;
  if (count > most * static_cast<double>(rate_))
    fail(printable(audio_.name()), "the recording is longer than the limit of ", most, " seconds");
  if (count * static_cast<double>(channels_) > most * kSamplesPerSecond) {
    fail(printable(audio_.name()), "with ", channels_, " channels at ", rate_, " Hz, the limit of ", most,
         " seconds allows only ", fixed(most * kSamplesPerSecond / static_cast<double>(channels_ * rate_), 1));
  }
}

// The next frames at their own rate.
std::vector<float> AudioReader::read_mixed() {
  int64_t count = std::min(kPiece / channels_, kPiece * rate_ / options_.rate);
  std::vector<float> values(count * channels_);
  if (file_) {
    count = file_->read(values.data(), count);
  } else {
    const Tensor& samples = audio_.source_->samples;
    count = std::min(count, samples.size(0) - frames_read_);
    from_blob(values.data(), {count, channels_}).copy_(samples.narrow(0, frames_read_, count));
  }
  for (int64_t i = 0; i < count; ++i) {
    float sum = 0;
    for (int64_t channel = 0; channel < channels_; ++channel) {
      const float value = values[i * channels_ + channel];
      sum += value;
      energies_[channel] += double{value} * value;
    }
    energy_of_sum_ += double{sum} * sum;
    if (!std::isfinite(sum)) fail(printable(audio_.name()), "a sample of frame ", frames_read_ + i, " is not finite");
    values[i] = only_channel_ ? values[i * channels_ + *only_channel_] : sum / static_cast<float>(channels_);
  }
  values.resize(count);
  check_length(frames_read_ += count);
  return values;
}

std::optional<int64_t> AudioReader::cancelled_channel() const {
  const auto loudest = std::ranges::max_element(energies_);
  return energy_of_sum_ < kCancelled * *loudest ? std::optional(loudest - energies_.begin()) : std::nullopt;
}

bool AudioReader::read(std::vector<float>& samples) {
  const std::vector<float> mixed = read_mixed();
  if (!resampler_) {
    samples.insert(samples.end(), mixed.begin(), mixed.end());
    return !mixed.empty();
  }
  // With no input, soxr gives what it still holds.
  for (size_t taken = 0, made = 1; taken < mixed.size() || made > 0;) {
    const size_t before = samples.size();
    size_t used = 0;
    samples.resize(before + kPiece);
    const soxr_error_t error = soxr().soxr_process(resampler_.get(), mixed.empty() ? nullptr : mixed.data() + taken,
                                                   mixed.size() - taken, &used, &samples[before], kPiece, &made);
    if (error != nullptr) fail("soxr", error);
    samples.resize(before + made);
    taken += used;
  }
  return !mixed.empty();
}

}  // namespace wick::data
