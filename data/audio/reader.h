// One pass over a recording, as one channel at the rate that is wanted.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "wick/data/audio.h"

struct soxr;

namespace wick::data {

class SoundFile;

class AudioReader {
 public:
  // A recording that says that it is too long is refused here, and any other when it has become so.
  // With a `channel` it reads that alone, and else the mean of all.
  AudioReader(Audio audio, const SampleOptions& options, std::optional<int64_t> channel = {});
  ~AudioReader();
  AudioReader(const AudioReader&) = delete;
  AudioReader& operator=(const AudioReader&) = delete;

  // Appends the next piece, which is small and may be empty. False once it has appended the last.
  bool read(std::vector<float>& samples);
  // The loudest channel, if in what has been read the channels cancel each other, as when one is inverted.
  std::optional<int64_t> cancelled_channel() const;

 private:
  void check_length(int64_t frames) const;
  std::vector<float> read_mixed();

  Audio audio_;
  SampleOptions options_;
  std::unique_ptr<SoundFile> file_;  // unless the audio is samples
  int64_t rate_ = 0;
  int64_t channels_ = 0;
  int64_t frames_read_ = 0;
  std::optional<int64_t> only_channel_;
  std::vector<double> energies_;  // of each channel
  double energy_of_sum_ = 0;
  std::unique_ptr<::soxr, void (*)(::soxr*)> resampler_{nullptr, nullptr};
};

}  // namespace wick::data
