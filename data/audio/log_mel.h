// The log-mel spectrogram of a recording, a stretch at a time.
#pragma once

#include "data/audio/reader.h"

namespace wick::data {

class LogMel {
 public:
  // A frame is `length` samples under a Hann window, and one starts every `hop` samples. The bands are triangles of
  // equal area on Slaney's mel scale, from 0 to `top` Hz.
  LogMel(int64_t rate, int64_t length, int64_t hop, int64_t bands, double top);

  int64_t rate() const { return rate_; }
  int64_t hop() const { return hop_; }

 private:
  friend class LogMelReader;
  int64_t rate_;
  int64_t length_;
  int64_t hop_;
  Tensor waves_;    // [2 * bins, length]: the Fourier transform's cosines and sines, times the window
  Tensor filters_;  // [bands, bins]
};

// Frame i is centred on sample i * hop, and the recording is mirrored at its ends. There are samples / hop frames.
class LogMelReader {
 public:
  // Zeros are added to a recording of fewer than `least_frames`, which must span more than a frame's length.
  LogMelReader(const LogMel& mel, const Audio& audio, double max_seconds, int64_t least_frames,
               std::optional<int64_t> channel = {});

  // The next [frames, bands] as log10 of the power, at least -10. There are fewer than `count` only at the end.
  Tensor read(int64_t count);
  // How many have been read, without the zeros.
  int64_t samples() const { return samples_; }
  std::optional<int64_t> cancelled_channel() const { return reader_.cancelled_channel(); }

 private:
  void fill(int64_t size);

  const LogMel& mel_;
  AudioReader reader_;
  int64_t least_samples_;
  std::vector<float> held_;  // from the start of the next frame
  int64_t samples_ = 0;
  int64_t frames_ = 0;
  bool has_ended_ = false;
};

}  // namespace wick::data
