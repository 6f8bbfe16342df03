// Whisper on a GPU. The sound is samples at the model's rate, so the host needs neither libsndfile nor soxr.
#include "tests/support/speech.h"

#include "tests/gpu/gpu.h"
#include "wick/models/transcriber.h"

namespace wick::test {
namespace {

TEST_CASE("Whisper transcribes on a GPU as on the CPU") {
  NEEDS_GPUS(1);
  const auto hear = [](Device device) {
    return models::Transcriber::load(kSpeechModel, {.device = device})
        .transcribe({tone(440, 16000, 8000), 16000}, {.prompt = "a long prompt", .guards = false});
  };
  const models::Transcript expected = hear(kCPU);
  const models::Transcript actual = hear(kCUDA);
  CHECK(actual.text == expected.text);
  CHECK(actual.language == expected.language);
  CHECK(actual.segments.at(0).log_probability ==
        doctest::Approx(expected.segments.at(0).log_probability).epsilon(1e-3));
}

}  // namespace
}  // namespace wick::test
