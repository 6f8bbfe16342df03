// Whisper against what Transformers computed, and the rules around any speech network.
#include "tests/support/speech.h"

#include <filesystem>
#include <future>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/transcriber.h"

namespace wick::test {
namespace {

using data::Audio;
using models::Transcriber;
using models::Transcript;
using Ids = std::vector<int64_t>;
using Fields = std::vector<std::pair<std::string, Json>>;

// The tokens of the small model.
constexpr int64_t kEnd = 256;
constexpr int64_t kStart = 257;
constexpr int64_t kGerman = 259;
constexpr int64_t kFrench = 260;
constexpr int64_t kTranslate = 261;
constexpr int64_t kTranscribe = 262;
constexpr int64_t kNoSpeech = 264;
constexpr int64_t kNoTimestamps = 265;
constexpr int64_t kTime = 266;

Audio chirps(int64_t samples) { return {Audio::open(kChirps).samples().slice(0, 0, samples), 16000}; }

// A copy of the small model with other fields in one of its files.
struct Edited : TempDir {
  explicit Edited(const Fields& changes, const std::string& file = "generation_config.json") {
    std::filesystem::copy(kSpeechModel, path());
    Fields fields;
    for (const Json& field : Json::read(path(file)).fields()) fields.emplace_back(field.name(), field);
    fields.insert(fields.end(), changes.begin(), changes.end());
    write(file, Json::object(fields).compact());
  }
};

// It writes `script` in each window, over and over, and remembers what it was asked.
struct Scripted : models::SpeechNetwork {
  Scripted(const models::Scope& at, const models::Config& /*config*/) {
    at.ignore("*");
    bands = 16, frames = 200, stride = 2, vocab_size = 367, context = 40, depth = 1;
  }
  std::vector<Tensor> encode(const Tensor& /*features*/) override {
    ++windows;
    return {};
  }
  Tensor decode(const Tensor& tokens, models::Pass pass, const std::vector<Tensor>& /*encoded*/) override {
    const Tensor logits = zeros({1, vocab_size});
    if (pass.positions[0].item<int64_t>() == 0) {
      prompt = tokens.to_vector<int64_t>();
      step = 0;
    }
    if (prompt.size() == 1) {
      logits[0][kGerman].fill_(10);
      logits[0][kNoSpeech].fill_(hears_nothing ? 20 : 0);
    } else {
      logits[0][script[step++ % script.size()]].fill_(confidence);
    }
    return logits;
  }

  Ids script = {'h', 'i', kEnd};
  double confidence = 20;
  bool hears_nothing = false;
  int64_t windows = 0;
  size_t step = 0;
  Ids prompt;
};

struct Stage {
  explicit Stage(const Fields& settings = {})
      : model(Transcriber::load(Edited(settings).path(), {}, {models::Architecture::of<Scripted>("whisper", "")})),
        network(static_cast<Scripted&>(model.network())) {}
  Ids prompt_for(const models::TranscribeOptions& options) {
    model.transcribe(chirps(8000), options);
    return network.prompt;
  }

  Transcriber model;
  Scripted& network;
};

TEST_CASE("Whisper's logits are Transformers', from a prompt and through its caches") {
  const NamedTensors expected = safetensors::load("tests/fixtures/speech/results.safetensors").tensors;
  for (const auto& [dtype, error] : {std::pair(kFloat32, 1e-4), std::pair(kFloat16, 1e-4), std::pair(kInt8, 0.5)}) {
    const Transcriber model = Transcriber::load(kSpeechModel, {dtype});
    const NoGradGuard no_grad;
    const std::vector<Tensor> encoded = model.network().encode(expected.at("features").slice(0, 0, 200));
    std::vector<nn::KeyValueCache> caches(2);
    for (int64_t begin = 0, end = 3; end <= 6; begin = end++) {
      const models::Pass pass{Packing({end - begin}), arange(begin, end), {&caches}};
      check_close(model.network().decode(expected.at("tokens").slice(0, begin, end), pass, encoded)[0],
                  expected.at("logits")[end - 1], 0, error);
    }
  }
}

TEST_CASE("Whisper's languages, texts and segments are Transformers'") {
  const Transcriber model = Transcriber::load(kSpeechModel);
  for (const Json& expected : recorded_speech()) {
    CAPTURE(expected.compact());
    const Json options = expected["options"];
    const Transcript heard = model.transcribe(chirps(expected["samples"].integer(0, 80000)),
                                              {.language = std::string(options["language"].value_or("").text()),
                                               .translate = options["translate"].boolean(false),
                                               .timestamps = options["timestamps"].boolean(false),
                                               .prompt = std::string(options["prompt"].value_or("").text()),
                                               .guards = false});
    CHECK(heard.language == std::string(expected["language"].text()));
    CHECK(heard.text == std::string(expected["text"].text()));
    const std::vector<Json> segments = expected["segments"].items();
    REQUIRE(heard.segments.size() == segments.size());
    for (size_t i = 0; i < segments.size(); ++i) {
      CHECK(heard.segments[i].text == std::string(segments[i]["text"].text()));
      CHECK(heard.segments[i].start == doctest::Approx(segments[i]["start"].real()));
      CHECK(heard.segments[i].end == doctest::Approx(segments[i]["end"].real()));
    }
  }
}

TEST_CASE("a speech model is saved over its like, and over no other model of Transformers") {
  const Transcriber model = Transcriber::load(kSpeechModel);
  const Edited alike({{"note", "old"}}, "config.json");
  model.save(alike.path());
  CHECK(!Json::read(alike.path("config.json")).has("note"));

  const Edited other({{"model_type", "t5"}}, "config.json");
  check_throws([&] { model.save(other.path()); }, "is left as it is");
  CHECK(Json::read(other.path("config.json"))["model_type"] == "t5");
}

TEST_CASE("a saved speech model hears the same, on two threads at once") {
  const TempDir folder;
  Transcriber::load(kSpeechModel).save(folder.path());
  const Transcriber model = Transcriber::load(folder.path());
  const auto hear = [&] { return model.transcribe(chirps(20800), {.guards = false}).text; };
  std::future<std::string> other = std::async(std::launch::async, hear);
  CHECK(hear() == std::string(recorded_speech()[0]["text"].text()));
  CHECK(other.get() == std::string(recorded_speech()[0]["text"].text()));
}

TEST_CASE("the options and the checkpoint's settings decide a window's prompt") {
  Stage usual;
  CHECK(usual.prompt_for({}) == Ids{kStart, kGerman, kTranscribe, kNoTimestamps});
  for (const char* name : {"fr", "French", "fr-CA"})
    CHECK(usual.prompt_for({.language = name, .translate = true}) == Ids{kStart, kFrench, kTranslate, kNoTimestamps});
  check_throws([&] { usual.prompt_for({.language = "Klingon"}); }, "de, en, fr");
  check_throws([&] { usual.prompt_for({.prompt = "<|translate|>"}); }, "special token");
  check_throws([&] { usual.prompt_for({.prompt = std::string(19, 'a')}); }, "at most 19 tokens");

  CHECK(Stage(Fields{{"language", "french"}}).prompt_for({}) == Ids{kStart, kFrench, kTranscribe, kNoTimestamps});

  Stage english(
      {{"is_multilingual", false}, {"lang_to_id", nullptr}, {"forced_decoder_ids", Json::parse("[[1, 265]]")}});
  CHECK(english.prompt_for({}) == Ids{kStart, kNoTimestamps});
  CHECK(english.prompt_for({.language = "en"}) == Ids{kStart, kNoTimestamps});
  CHECK(english.model.languages() == std::vector<std::string>{"en"});
  check_throws([&] { english.prompt_for({.language = "de"}); }, "only the language \"en\"");
  check_throws([&] { english.prompt_for({.translate = true}); }, "cannot translate");
}

TEST_CASE("speech settings that wick lacks are errors") {
  const auto load = [](const Edited& folder) { Transcriber::load(folder.path()); };
  check_throws([&] { load(Edited({{"num_beams", 5}})); }, "num_beams");
  check_throws([&] { load(Edited({{"model_type", "wav2vec2"}}, "config.json")); }, "transcribe speech: whisper");
  check_throws([&] { load(Edited({{"feature_size", 80}}, "preprocessor_config.json")); }, "16 mel bands");
}

TEST_CASE("silence gives no words") {
  manual_seed(1);
  Stage stage;
  for (const Tensor& samples : {zeros(0), zeros(1), zeros(100000), randn(20000) / 65536}) {
    const Transcript heard = stage.model.transcribe({samples, 16000});
    CHECK((heard.text.empty() && heard.segments.empty() && heard.language.empty()));
  }
  CHECK(stage.network.windows == 0);
  CHECK(stage.model.transcribe({zeros(100), 16000}, {.guards = false}).text == "hi");

  // A sound is no speech if the model says so and it is steady, or nearly so while the words are unsure.
  const auto hiss_that_swells = [&](double factor) {
    return stage.model.transcribe({cat({randn(10000), randn(10000) * factor}) / 1000, 16000}).text;
  };
  CHECK(hiss_that_swells(1) == "hi");
  stage.network.hears_nothing = true;
  CHECK(hiss_that_swells(1).empty());
  CHECK(hiss_that_swells(0).empty());
  CHECK(hiss_that_swells(3) == "hi");
  stage.network.confidence = 1;
  CHECK(hiss_that_swells(3).empty());
  CHECK(hiss_that_swells(30) == "hi");
  check_throws([&] { stage.model.transcribe({tone(440, 16000, 800) * 1e30, 16000}); }, "far outside the range");
}

TEST_CASE("an endless repeat is cut, and one that ends is kept") {
  Stage stage;
  stage.network.script = {'n', 'o', ' '};
  const Transcript cut = stage.model.transcribe(chirps(8000));
  CHECK(cut.text == "no");
  CHECK(cut.notes.at(0).find("kept repeating") != std::string::npos);
  const Transcript whole = stage.model.transcribe(chirps(8000), {.guards = false});
  CHECK(whole.text.size() == 35);
  CHECK(whole.notes.at(0).find("ran out of tokens") != std::string::npos);

  stage.network.script = Ids(30, 'a');
  stage.network.script.push_back(kEnd);
  CHECK(stage.model.transcribe(chirps(8000)).text == std::string(30, 'a'));
}

TEST_CASE("a model that hardly moves on cannot hold a recording up") {
  Stage stage;
  stage.network.script = {kTime, 'a', kTime + 1, kTime + 1, kEnd};
  stage.model.transcribe(chirps(64000));
  CHECK(stage.network.windows == 24 + 2);
}

TEST_CASE("the memory of a transcription does not grow with the recording") {
  Stage stage;
  stage.network.script = {kTime, 'a', kTime + 50, kEnd};
  const auto peak = [&](int64_t windows) {
    const Audio audio(tone(440, 16000, 32000 * windows), 16000);
    const int64_t before = memory_stats().allocated;
    reset_peak_memory_stats();
    const Transcript heard = stage.model.transcribe(audio);
    CHECK(heard.segments.back().end == doctest::Approx(static_cast<double>(2 * windows - 1)));
    return memory_stats().peak_allocated - before;
  };
  peak(3);  // the kernels' scratch is there from now on
  CHECK(peak(9) <= peak(3));
  check_throws([&] { stage.model.transcribe(chirps(64000), {.max_seconds = 3}); }, "limit of 3 seconds");
}

TEST_CASE("subtitles have their own clocks, and a cue's text cannot end it") {
  const Transcript heard{.segments = {{0.5, 59.9996, "Grüße"}, {3661.25, 3662, "a\n\nb --> <c> &"}}};
  CHECK(heard.srt() ==
        "1\n00:00:00,500 --> 00:01:00,000\nGrüße\n\n2\n01:01:01,250 --> 01:01:02,000\na  b --> <c> &\n\n");
  CHECK(heard.vtt() ==
        "WEBVTT\n\n00:00:00.500 --> 00:01:00.000\nGrüße\n\n"
        "01:01:01.250 --> 01:01:02.000\na  b --&gt; &lt;c&gt; &amp;\n\n");
}

TEST_CASE("of channels that cancel each other, the loudest is transcribed") {
  const Transcriber model = Transcriber::load(kSpeechModel);
  const Tensor sound = Audio::open(kChirps).samples().slice(0, 0, 16000);
  const Transcript alone = model.transcribe(Audio(sound, 16000), {.guards = false});
  const Transcript inverted = model.transcribe(Audio(stack({sound * -0.9, sound}, 1), 16000), {.guards = false});
  CHECK(inverted.text == alone.text);
  REQUIRE(inverted.notes.size() == alone.notes.size() + 1);
  CHECK(inverted.notes[0].ends_with("only channel 2 is used"));
  CHECK(model.transcribe(Audio(stack({sound, sound}, 1), 16000), {.guards = false}).notes == alone.notes);
}

}  // namespace
}  // namespace wick::test
