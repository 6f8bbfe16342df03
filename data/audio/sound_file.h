// One pass over the frames of a WAV, FLAC or Ogg file, which libsndfile decodes.
#pragma once

#include <exception>
#include <memory>
#include <optional>
#include <string>

#include "data/audio/libraries.h"
#include "runtime/file.h"
#include "wick/data/audio.h"

namespace wick::data {

struct Audio::Source {
  std::string name;
  std::optional<std::string> bytes{};  // without these and samples, `name` is a path
  Tensor samples{};                    // [frames, channels]
  int64_t rate = 0;                    // of those
};

class SoundFile {
 public:
  // The source must outlive it.
  explicit SoundFile(const Audio::Source& source);
  SoundFile(const SoundFile&) = delete;
  SoundFile& operator=(const SoundFile&) = delete;

  int64_t rate() const { return info_.samplerate; }
  int64_t channels() const { return info_.channels; }
  // What the header promises, or 0 for a stream that does not say.
  int64_t frames() const { return info_.frames == SF_COUNT_MAX ? 0 : info_.frames; }
  // Gives up to so many frames, with their channels interleaved, and 0 at the end.
  int64_t read(float* into, int64_t count);

 private:
  std::string bytes(int64_t offset, int64_t count) const;
  void check_container() const;
  void check_ogg_pages() const;
  void open();

  const Audio::Source& source_;
  std::string where_;
  std::optional<InputFile> file_;
  int64_t size_ = 0;
  int64_t position_ = 0;
  int64_t frames_read_ = 0;
  std::exception_ptr failure_;  // of a read that libsndfile asked for
  SF_INFO info_{};
  std::unique_ptr<SNDFILE, int (*)(SNDFILE*)> handle_{nullptr, nullptr};
};

}  // namespace wick::data
