// Turns speech into text. docs/speech.md describes it.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "wick/data/audio.h"
#include "wick/models/hub.h"
#include "wick/models/speech_network.h"

namespace wick::models {

/// A stretch of speech.
struct Segment {
  double start = 0;               ///< In seconds, from the start of the recording.
  double end = 0;                 ///< Likewise, and never past its end.
  std::string text{};             ///< Without white space at its ends.
  std::vector<int64_t> tokens{};  ///< With the timestamp tokens around them.
  /// Of the window that it was heard in: its first frame, the mean log-probability of its tokens, the probability that
  /// it has no speech, and the factor by which zlib shortens its text, which is high if that repeats itself.
  /// @{
  int64_t seek = 0;
  double log_probability = 0;
  double no_speech = 0;
  double compression_ratio = 0;
  /// @}
};

/// What was said in a recording.
struct Transcript {
  std::string text{};                ///< Empty if nothing was.
  std::string language{};            ///< A code such as "de". Empty if it was to be detected and nobody spoke.
  double seconds = 0;                ///< The length of the recording.
  std::vector<Segment> segments{};   ///< Without timestamps, one for all of it.
  std::vector<std::string> notes{};  ///< Where words may be missing, and why.

  /// The segments as subtitles: srt() for SubRip, and vtt() for WebVTT.
  std::string srt() const;
  std::string vtt() const;
};

/// The options of Transcriber::transcribe().
struct TranscribeOptions {
  std::string language{};   ///< A code or an English name: "de" or "German". By default it is detected.
  bool translate = false;   ///< Whether to write English, whatever is spoken.
  bool timestamps = false;  ///< Whether the model marks segments. It always does in a recording of several windows.
  std::string prompt{};     ///< Text that each window seems to follow, to suggest spellings and style.
  bool guards = true;       ///< Whether silence gives no words, and an endless repeat is cut.
  double max_seconds = data::kLongestAudio;  ///< A longer recording is an error.
  /// Called before each window with the seconds that are done and those of the whole. It may throw, to give up.
  std::function<void(double done, double seconds)> on_progress{};
};

/// A speech model with its tokenizer and its settings. Copies share it, and several threads may transcribe at once.
class Transcriber {
 public:
  /// Opens a folder as Transformers saves it, or downloads a Hugging Face id such as "openai/whisper-base".
  static Transcriber load(const std::string& model, const WeightOptions& options = {},
                          const Architectures& architectures = speech_architectures());
  static Transcriber load(hub::Repository& repository, const WeightOptions& options = {},
                          const Architectures& architectures = speech_architectures());
  /// Writes such a folder. Its old files are replaced in one step.
  void save(const std::string& folder) const;

  /// Decodes greedily, window after window. The whole recording is checked before the model runs.
  Transcript transcribe(const data::Audio& audio, const TranscribeOptions& options = {}) const;

  /// The codes of the languages that it knows.
  std::vector<std::string> languages() const;
  /// Its layers, under the checkpoint's names.
  SpeechNetwork& network() const;
  /// Where it runs.
  Device device() const;

  /// All that it holds.
  struct State;

 private:
  explicit Transcriber(std::shared_ptr<const State> state) : state_(std::move(state)) {}
  std::shared_ptr<const State> state_;
};

/// The English name of a language in lower case, such as "german" for "de", or else the code itself.
std::string language_name(std::string_view code);

}  // namespace wick::models
