// Reads WAV, FLAC and Ogg as one channel at any rate. docs/speech.md gives the rules and the limits.
#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include "wick/tensor.h"

namespace wick::data {

/// How long a recording may be unless the caller says otherwise: four hours.
inline constexpr double kLongestAudio = 4 * 3600;

/// The options of Audio::samples().
struct SampleOptions {
  int64_t rate = 16000;                ///< Samples a second.
  double max_seconds = kLongestAudio;  ///< A longer recording is an error.
};

/// A recording, which is decoded piece by piece whenever it is read. Copies share it, and threads may too.
class Audio {
 public:
  /// A WAV, FLAC or Ogg (Vorbis or Opus) file, whatever its name. Its header is checked now. A pipe is read whole.
  static Audio open(const std::string& path);
  /// The same for the bytes of such a file. `name` starts the messages about it.
  static Audio decode(std::string bytes, const std::string& name = "audio");
  /// Floats from -1 to 1, [frames] or [frames, channels], with `rate` frames a second. It shares their memory.
  Audio(const Tensor& samples, int64_t rate);

  /// Its path, or what else messages call it.
  const std::string& name() const;
  /// All of it as float32 [frames]: the mean of the channels, resampled. Damage, and a sample that is not finite, are
  /// errors.
  Tensor samples(const SampleOptions& options = {}) const;

  /// Where it lies.
  struct Source;

 private:
  friend class AudioReader;
  explicit Audio(Source source);
  std::shared_ptr<const Source> source_;
};

}  // namespace wick::data
