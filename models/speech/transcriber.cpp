// Moves a window over a recording, and gathers what is heard in it into segments.
#include <zlib.h>

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "data/text/unicode.h"
#include "models/speech/state.h"
#include "models/speech/window.h"
#include "nn/inference.h"
#include "runtime/fail.h"
#include "runtime/format.h"
#include "runtime/quote.h"
#include "wick/ops.h"

namespace wick::models {
namespace {

// Levels are log10 of a band's power, so 1 is 10 dB.
constexpr double kRange = 8;           // how far below the recording's peak the features reach
constexpr double kSilence = -7;        // above the dither of 16-bit samples, and 80 dB or more under loud speech
constexpr int64_t kShortestWord = 10;  // frames

// The published rule is that a window has no speech if the model says so and is unsure of its words. But it is sure of
// the word that it makes up for a hiss, and unsure of a strange voice. So the sound must be steady as well.
constexpr double kNoSpeech = 0.6;
constexpr double kUnsure = -1;
constexpr double kSteady = 0.6;
constexpr double kNearlySteady = 1.5;

// A window may move on by as little as one timestamp. So many for each window of sound may, which bounds the work.
constexpr int64_t kMostPasses = 8;

// How far the loudest frames stand above the quietest tenth of those that are not silent. A click does not count.
double rise_of(const Tensor& levels) {
  const std::vector<float> peaks = amax(levels, 1).to_vector<float>();
  const std::vector<float> sums = (logsumexp(levels * std::log(10.0), 1) / std::log(10.0)).to_vector<float>();
  std::vector<float> audible;
  for (size_t i = 0; i < sums.size(); ++i) {
    if (peaks[i] >= kSilence) audible.push_back(sums[i]);
  }
  if (std::ssize(audible) <= kShortestWord) return 0;
  std::sort(audible.begin(), audible.end());
  return audible[audible.size() - kShortestWord] - audible[audible.size() / 10];
}

bool has_no_speech(const HeardWindow& heard, const Tensor& levels) {
  return heard.no_speech > kNoSpeech && rise_of(levels) < (heard.log_probability < kUnsure ? kNearlySteady : kSteady);
}

double compression_ratio(const std::string& text) {
  std::vector<Bytef> packed(compressBound(text.size()));
  uLongf size = packed.size();
  if (compress(packed.data(), &size, reinterpret_cast<const Bytef*>(text.data()), text.size()) != Z_OK)
    throw std::bad_alloc();
  return static_cast<double>(text.size()) / static_cast<double>(size);
}

// The work on one recording.
class Transcription {
 public:
  Transcription(const Transcriber::State& model, const data::Audio& audio, const TranscribeOptions& options)
      : model_(model),
        network_(model.network()),
        audio_(audio),
        options_(options),
        prompt_(model.settings.prompt(options, model.tokenizer)) {}

  Transcript run() {
    survey();
    data::LogMelReader reader = read();
    Tensor levels = reader.read(network_.frames);
    for (int64_t passes = 1; levels.size(0) > 0; ++passes) {
      if (options_.on_progress) options_.on_progress(time_of(seek_), result_.seconds);
      int64_t done = listen(levels, passes <= kMostPasses * (1 + frames_ / network_.frames));
      if (done < 1 || done > levels.size(0)) done = levels.size(0);
      levels = cat({levels.slice(0, done), reader.read(done)});
      seek_ += done;
    }
    result_.text = data::trim(text_of(written_));
    result_.language = prompt_.language;
    return std::move(result_);
  }

 private:
  data::LogMelReader read() const { return {model_.mel, audio_, options_.max_seconds, network_.frames, channel_}; }

  // The features depend on the peak of the whole recording. Reading it twice keeps the memory from growing with its
  // length, and finds any damage before the model has run.
  void survey() {
    data::LogMelReader reader = read();
    for (int64_t count = network_.frames; count == network_.frames; frames_ += count) {
      const Tensor levels = reader.read(network_.frames);
      count = levels.size(0);
      const double peak = count > 0 ? amax(levels).item<double>() : peak_;
      if (!std::isfinite(peak)) fail(printable(audio_.name()), "the samples are far outside the range from -1 to 1");
      peak_ = std::max(peak_, peak);
    }
    if (const auto loudest = reader.cancelled_channel(); loudest && !channel_) {
      channel_ = loudest;
      result_.notes.push_back(concat("the channels cancel each other, as if one were inverted, so only channel ",
                                     *channel_ + 1, " is used"));
      peak_ = -HUGE_VAL;
      frames_ = 0;
      return survey();
    }
    sound_frames_ = reader.samples() / model_.mel.hop();
    result_.seconds = static_cast<double>(reader.samples()) / static_cast<double>(model_.mel.rate());
  }

  // Gives how many of the frames it has dealt with.
  int64_t listen(const Tensor& levels, bool may_stop_early) {
    const int64_t count = levels.size(0);
    const Tensor sound = levels.narrow(0, 0, std::clamp<int64_t>(sound_frames_ - seek_, 0, count));
    if (options_.guards && (sound.size(0) == 0 || amax(sound).item<double>() < kSilence)) return count;

    const Tensor features = pad((clamp(levels, peak_ - kRange) + 4) / 4, {0, 0, 0, network_.frames - count});
    const bool timestamps = options_.timestamps || model_.settings.timestamps || frames_ > network_.frames;
    SpeechPrompt prompt = prompt_;
    HeardWindow heard = hear_window(network_, model_.settings, features.to(model_.device), prompt, timestamps);
    if (options_.guards && has_no_speech(heard, sound)) return count;
    prompt_ = std::move(prompt);

    // People repeat themselves too, so only a window that never ended is in doubt.
    const bool loops = !heard.is_whole && options_.guards && cut_repeats(heard.tokens, zero());
    const int64_t done = add_segments(heard, count, may_stop_early);
    if (loops || (!heard.is_whole && done == count)) {
      result_.notes.push_back(concat("between ", fixed(time_of(seek_), 1), " and ", fixed(time_of(seek_ + count), 1),
                                     " seconds the model ", loops ? "kept repeating itself" : "ran out of tokens",
                                     ", so words may be missing"));
    }
    return done;
  }

  // Two timestamps in a row part two segments. Unless the last segment is closed, the next window hears it again.
  int64_t add_segments(const HeardWindow& heard, int64_t count, bool may_stop_early) {
    const std::vector<int64_t>& tokens = heard.tokens;
    const size_t size = tokens.size();
    const auto is_time = [&](size_t i) { return tokens[i] >= zero(); };
    const auto frame_at = [&](size_t i) { return is_time(i) ? (tokens[i] - zero()) * network_.stride : 0; };
    size_t first = 0;
    for (size_t i = 1; i < size; ++i) {
      if (!is_time(i - 1) || !is_time(i)) continue;
      add_segment(heard, first, i, frame_at(first), frame_at(i - 1));
      first = i;
    }
    const bool is_closed = size > 1 && !is_time(size - 2) && is_time(size - 1);
    if (first > 0 && !is_closed && may_stop_early) return frame_at(first - 1);

    int64_t end = count;
    for (size_t i = first > 0 ? first + 1 : 0; i < size; ++i) end = frame_at(i) > 0 ? frame_at(i) : end;
    add_segment(heard, first, size, first > 0 ? frame_at(first) : 0, end);
    return count;
  }

  void add_segment(const HeardWindow& heard, size_t first, size_t last, int64_t start, int64_t end) {
    const std::vector<int64_t> tokens(heard.tokens.data() + first, heard.tokens.data() + last);
    written_.insert(written_.end(), tokens.begin(), tokens.end());
    const std::string text(data::trim(text_of(tokens)));
    if (text.empty()) return;
    result_.segments.push_back({time_of(seek_ + start), time_of(seek_ + std::max(start, end)), text, tokens, seek_,
                                heard.log_probability, heard.no_speech, compression_ratio(text_of(heard.tokens))});
  }

  std::string text_of(std::vector<int64_t> tokens) const {
    std::erase_if(tokens, [this](int64_t token) { return token >= zero(); });
    return model_.tokenizer.decode(tokens, true);
  }
  double time_of(int64_t frame) const {
    const double seconds = static_cast<double>(frame * model_.mel.hop()) / static_cast<double>(model_.mel.rate());
    return std::min(seconds, result_.seconds);
  }
  int64_t zero() const { return model_.settings.first_timestamp(); }

  const Transcriber::State& model_;
  SpeechNetwork& network_;
  const data::Audio& audio_;
  const TranscribeOptions& options_;
  SpeechPrompt prompt_;
  std::optional<int64_t> channel_;  // in place of the mean of all
  double peak_ = -HUGE_VAL;
  int64_t frames_ = 0;        // of all windows
  int64_t sound_frames_ = 0;  // the same, without what fills up a short recording
  int64_t seek_ = 0;          // the window's first frame
  std::vector<int64_t> written_;
  Transcript result_;
};

std::string clock_time(double seconds, char point) {
  const long long total = std::llround(seconds * 1000);
  char text[64];
  std::snprintf(text, sizeof text, "%02lld:%02lld:%02lld%c%03lld", total / 3600000, total / 60000 % 60,
                total / 1000 % 60, point, total % 1000);
  return text;
}

// An empty line would end the cue, and in WebVTT some characters start markup.
std::string cue(const Segment& segment, bool is_vtt) {
  const char point = is_vtt ? '.' : ',';
  std::string text = concat(clock_time(segment.start, point), " --> ", clock_time(segment.end, point), "\n");
  for (const char c : segment.text) {
    if (is_vtt && (c == '&' || c == '<' || c == '>')) {
      text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : "&gt;";
    } else {
      text += c == '\n' || c == '\r' ? ' ' : c;
    }
  }
  return text + "\n\n";
}

}  // namespace

Transcript Transcriber::transcribe(const data::Audio& audio, const TranscribeOptions& options) const {
  const nn::Inference inference;
  return Transcription(*state_, audio, options).run();
}

std::string Transcript::srt() const {
  std::string all;
  for (size_t i = 0; i < segments.size(); ++i) all += concat(i + 1, "\n", cue(segments[i], false));
  return all;
}

std::string Transcript::vtt() const {
  std::string all = "WEBVTT\n\n";
  for (const Segment& segment : segments) all += cue(segment, true);
  return all;
}

}  // namespace wick::models
