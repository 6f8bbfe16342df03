// Serves a speech model: OpenAI's form, the queue for the model, and the five formats of the reply.
#include "serve/audio.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <ctime>

#include "serve/turn.h"
#include "wick/serve/speech.h"

namespace wick::serve {
namespace {

using models::Transcript;

constexpr std::string_view kFormats[] = {"json", "text", "verbose_json", "srt", "vtt"};
constexpr std::string_view kOpenAiModel = "whisper-1";  // which many programs send unasked
constexpr size_t kLongestField = 16384;

struct AudioRequest {
  std::optional<std::string_view> file;
  std::string model;
  std::string_view format = "json";
  models::TranscribeOptions options;
};

bool is_zero(std::string_view text) {
  double value = 1;
  return std::from_chars(text.data(), text.data() + text.size(), value).ptr == text.data() + text.size() && value == 0;
}

// A field that would change the answer, and that wick lacks, is refused.
AudioRequest read_request(const std::vector<FormPart>& form) {
  AudioRequest request;
  for (const auto& [name, value] : form) {
    if (name == "file") {
      if (std::exchange(request.file, value)) reject("the form has more than one \"file\"");
    } else if (value.size() > kLongestField) {
      reject(quote(name), " is longer than ", kLongestField, " bytes");
    } else if (name == "model") {
      request.model = value;
    } else if (name == "language") {
      request.options.language = value;
    } else if (name == "prompt") {
      request.options.prompt = value;
    } else if (value.empty() || name == "user" || (name == "stream" && (value == "false" || value == "False"))) {
      continue;
    } else if (name == "response_format") {
      if (std::find(std::begin(kFormats), std::end(kFormats), value) == std::end(kFormats))
        reject("the response_format must be json, text, verbose_json, srt or vtt, not ", quote(value));
      request.format = value;
    } else if (name == "temperature") {
      if (!is_zero(value)) reject("this server decodes speech greedily, so the temperature must be 0");
    } else if (name == "timestamp_granularities[]" || name == "timestamp_granularities") {
      if (value != "segment") reject("this server has timestamps for each segment, not for ", quote(value));
    } else {
      reject("this server lacks ", quote(name),
             "; it takes file, model, language, prompt, response_format, temperature and timestamp_granularities[]");
    }
  }
  if (!request.file) reject("the form has no \"file\"");
  request.options.timestamps = request.format != "json" && request.format != "text";
  return request;
}

Json verbose_json(const Transcript& transcript, bool translated) {
  std::vector<Json> segments;
  segments.reserve(transcript.segments.size());
  for (const models::Segment& segment : transcript.segments) {
    segments.push_back(Json::object({{"id", static_cast<int64_t>(segments.size())},
                                     {"seek", segment.seek},
                                     {"start", segment.start},
                                     {"end", segment.end},
                                     {"text", " " + segment.text},  // clients join them as they are
                                     {"tokens", Json::array({segment.tokens.begin(), segment.tokens.end()})},
                                     {"temperature", 0.0},
                                     {"avg_logprob", segment.log_probability},
                                     {"compression_ratio", segment.compression_ratio},
                                     {"no_speech_prob", segment.no_speech}}));
  }
  return Json::object({{"task", translated ? "translate" : "transcribe"},
                       {"language", models::language_name(translated ? "en" : transcript.language)},
                       {"duration", transcript.seconds},
                       {"text", transcript.text},
                       {"segments", Json::array(segments)}});
}

HttpReply reply_to(const AudioRequest& request, const Transcript& transcript) {
  if (request.format == "text") return {transcript.text + '\n', "text/plain; charset=utf-8"};
  if (request.format == "srt") return {transcript.srt(), "text/plain; charset=utf-8"};
  if (request.format == "vtt") return {transcript.vtt(), "text/vtt; charset=utf-8"};
  if (request.format == "verbose_json") return {verbose_json(transcript, request.options.translate).compact()};
  const Json usage =
      Json::object({{"type", "duration"}, {"seconds", static_cast<int64_t>(std::ceil(transcript.seconds))}});
  return {Json::object({{"text", transcript.text}, {"usage", usage}}).compact()};
}

// The route knows a model only as this, so a server without one links nothing of speech.
struct Listener : Deployable {
  virtual HttpReply answer(AudioRequest request, const IsGone& is_gone, int64_t max_queue, Metrics& metrics) = 0;
};

// Recordings take turns in the order of their arrival, each on its own request's thread.
class SpeechService final : public Listener {
 public:
  SpeechService(models::Transcriber model, const SpeechOptions& options) : model_(std::move(model)), options_(options) {
    if (!(options.max_seconds > 0)) fail("deploy", "max_seconds must be positive, not ", options.max_seconds);
  }

  std::vector<TensorSpec> inputs() const override {
    return {{.name = "audio", .shape = 1, .is_text = true},
            {.name = "language", .shape = 1, .is_text = true, .optional = true, .max_string_bytes = kLongestField}};
  }
  std::vector<TensorSpec> outputs() const override {
    return {{.name = "text", .shape = 1, .is_text = true}, {.name = "language", .shape = 1, .is_text = true}};
  }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    models::TranscribeOptions options;
    if (values.contains("language")) options.language = values.at("language").strings()[0];
    Metrics uncounted;  // the batcher has done that
    const IsGone never = [] { return false; };
    std::optional<Place> place;
    Turn::wait_aside([&] { place.emplace(*this, never, INT64_MAX, uncounted); });
    const Transcript transcript = transcribe(values.at("audio").strings()[0], options);
    return {{"text", std::vector{transcript.text}}, {"language", std::vector{transcript.language}}};
  }

  HttpReply answer(AudioRequest request, const IsGone& is_gone, int64_t max_queue, Metrics& metrics) override {
    const Place place(*this, is_gone, max_queue, metrics);
    const Clock::time_point start = Clock::now();
    std::optional<Turn> turn(std::in_place);
    bool is_alone = false;
    request.options.on_progress = [&](double /*done*/, double /*seconds*/) {
      if (is_gone()) refuse(kClientGone, "the client left");
      if (!is_alone) turn.emplace();  // between two windows, another model may run alone
    };
    Transcript transcript;
    try {
      transcript = transcribe(*request.file, request.options);
    } catch (const OutOfMemory&) {
      is_alone = turn->run_alone();
      transcript = transcribe(*request.file, request.options);
    }
    ++metrics.executions;
    ++metrics.inferences;
    metrics.infer_time += microseconds_since(start);
    return reply_to(request, transcript);
  }

 private:
  // Waits until it is the first in the queue, and stays there while it lives.
  class Place {
   public:
    Place(SpeechService& service, const IsGone& is_gone, int64_t max_queue, Metrics& metrics) : service_(service) {
      const Clock::time_point arrival = Clock::now();
      std::unique_lock lock(service.mutex_);
      if (std::ssize(service.queue_) > max_queue)
        refuse(kUnavailable, "the model's queue is full, with ", max_queue, " requests");
      service.queue_.push_back(this);
      ++metrics.pending;
      const auto is_first = [&] { return service.queue_.front() == this; };
      while (!service.moved_.wait_for(lock, kClientCheckInterval, is_first) && !is_gone()) {
      }
      --metrics.pending;
      metrics.queue_time += microseconds_since(arrival);
      if (is_first()) return;
      std::erase(service.queue_, this);
      refuse(kClientGone, "the client left");
    }
    ~Place() {
      const std::lock_guard lock(service_.mutex_);
      service_.queue_.pop_front();
      service_.moved_.notify_all();
    }
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;

   private:
    SpeechService& service_;
  };

  // All that can be wrong with a request shows before the first window.
  Transcript transcribe(std::string_view file, models::TranscribeOptions options) const {
    bool has_begun = false;
    options.max_seconds = options_.max_seconds;
    options.on_progress = [&has_begun, report = std::move(options.on_progress)](double done, double seconds) {
      has_begun = true;
      if (report) report(done, seconds);
    };
    try {
      return model_.transcribe(data::Audio::decode(std::string(file), "file"), options);
    } catch (const OutOfMemory&) {
      throw;
    } catch (const Error& error) {
      if (has_begun) throw;
      reject(error.what());
    }
  }

  models::Transcriber model_;
  SpeechOptions options_;
  std::mutex mutex_;
  std::condition_variable moved_;
  std::deque<const Place*> queue_;
};

Served& find_listener(Repository& repository, const std::string& name) {
  if (Served* served = repository.find(name)) {
    if (!transcribes(*served)) reject_kind(*served, "a speech model");
    return *served;
  }
  const auto first = std::find_if(repository.models.begin(), repository.models.end(), transcribes);
  if (first == repository.models.end()) refuse(kNotFound, "this server has no speech model");
  if (!name.empty() && name != kOpenAiModel) refuse(kNotFound, "The model ", quote(name), " does not exist.");
  return *first;
}

}  // namespace

bool transcribes(const Served& served) { return dynamic_cast<const Listener*>(served.model.get()) != nullptr; }

std::vector<std::pair<std::string, Json>> list_transcribers(const Repository& repository) {
  static const int64_t created = std::time(nullptr);
  std::vector<std::pair<std::string, Json>> all;
  for (const Served& served : repository.models) {
    if (!transcribes(served)) continue;
    all.emplace_back(
        served.name,
        Json::object({{"id", served.name}, {"object", "model"}, {"created", created}, {"owned_by", "wick"}}));
  }
  return all;
}

HttpReply route_audio(Repository& repository, const HttpRequest& request) {
  const bool translates = request.path == "/v1/audio/translations";
  if (!translates && request.path != "/v1/audio/transcriptions")
    refuse(kNotFound, "there is no route ", quote(request.path));
  require_method(request, "POST");
  AudioRequest read = read_request(request.form());
  read.options.translate = translates;
  Served& served = find_listener(repository, read.model);
  CountedRequest counted(served.metrics());
  HttpReply reply = static_cast<Listener&>(*served.model)
                        .answer(std::move(read), request.is_gone, repository.options.max_queue, served.metrics());
  counted.succeed();
  return reply;
}

std::shared_ptr<Deployable> deploy(models::Transcriber model, const SpeechOptions& options) {
  return std::make_shared<SpeechService>(std::move(model), options);
}

}  // namespace wick::serve
