// Sound for tests, and the small Whisper that tests/fixtures/make_speech.py has made.
#pragma once

#include <string>
#include <vector>

#include "wick/json.h"
#include "wick/wick.h"

namespace wick::test {

inline constexpr const char* kSpeechModel = "tests/fixtures/speech";
inline constexpr const char* kChirps = "tests/fixtures/speech/chirps.flac";

// What Transformers heard in the start of the chirps. The case at kWholeChirps is all of them, with no options.
inline std::vector<Json> recorded_speech() { return Json::read("tests/fixtures/speech/results.json")["cases"].items(); }
inline constexpr size_t kWholeChirps = 5;

// A sine wave of half the full scale.
inline Tensor tone(double hertz, int64_t rate, int64_t frames) {
  return (sin(arange(frames).to(kFloat64) * (6.283185307179586 * hertz / static_cast<double>(rate))) / 2).to(kFloat32);
}

}  // namespace wick::test
