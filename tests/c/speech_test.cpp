// Transcribing through the C API.
#include "tests/support/speech.h"

#include "tests/c/host.h"
#include "wick/models/transcriber.h"

namespace wick::test {

TEST_CASE("a speech model gives its text and its segments, from a file, its bytes or samples") {
  const data::Audio chirps = data::Audio::open(kChirps);
  const models::Transcript own = models::Transcriber::load(kSpeechModel).transcribe(chirps, {.language = "de"});
  const auto model = open(kSpeechModel);
  wick_model_info info{.size = sizeof info};
  REQUIRE_OK(wick_model_get_info(model, &info));
  CHECK(info.kind == WICK_TRANSCRIBER);

  const std::string bytes = read_file(kChirps);
  const Tensor samples = chirps.samples();
  const auto wrapped = wrap(samples);
  std::vector<double> ends;
  const wick_transcribe_options options{
      .size = sizeof options,
      .language = "German",
      .on_segment = [](void* user, double /*start*/, double end,
                       const char* /*text*/) { static_cast<std::vector<double>*>(user)->push_back(end); },
      .user = &ends};
  constexpr size_t kSize = sizeof(wick_audio);
  for (const wick_audio& audio : {wick_audio{.size = kSize, .path = kChirps},
                                  wick_audio{.size = kSize, .bytes = bytes.data(), .count = bytes.size()},
                                  wick_audio{.size = kSize, .samples = wrapped, .rate = 16000}}) {
    char* text = nullptr;
    char* language = nullptr;
    ends.clear();
    REQUIRE_OK(wick_transcribe(model, &audio, &options, &text, &language));
    CHECK(std::string(Owned(text).get()) == own.text);
    CHECK(std::string(Owned(language).get()) == "de");
    REQUIRE(ends.size() == own.segments.size());
    CHECK(ends.back() == own.segments.back().end);
  }

  char* text = nullptr;
  wick_audio audio{.size = kSize};
  CHECK_FAILS(wick_transcribe(model, &audio, nullptr, &text, nullptr), WICK_MISUSE, "one of");
  audio.path = "README.md";
  CHECK_FAILS(wick_transcribe(model, &audio, nullptr, &text, nullptr), WICK_FAILED, "no audio");
  CHECK_FAILS(wick_transcribe(twin_of(tiny_inflector()), &audio, nullptr, &text, nullptr), WICK_MISUSE, "speech model");
}

}  // namespace wick::test
