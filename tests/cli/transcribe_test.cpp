// `wick transcribe`.
#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "tests/support/speech.h"

namespace wick::test {
namespace {

TEST_CASE("transcribe prints a line, segments, subtitles or JSON for each recording") {
  const Json expected = recorded_speech()[kWholeChirps];
  const Words command = {"transcribe", kSpeechModel, kChirps, "--no-guards"};
  const Outcome two = run({"transcribe", kSpeechModel, kChirps, "-", "--json", "--no-guards"}, {read_file(kChirps)});
  check_outcome(two, 0);
  const Json json = Json::parse(two.output);
  CHECK(json["texts"] == Json::array({expected["text"], expected["text"]}));
  CHECK(json["languages"].items()[1] == expected["language"]);
  CHECK(json["segments"].items()[1] == expected["segments"]);
  CHECK(run(command).output == std::string(expected["text"].text()) + '\n');
  const std::string first(expected["segments"].items()[0]["text"].text());
  CHECK(contains(run(command + Words{"--timestamps"}).output, "] " + first + "\n["));
  CHECK(run(command + Words{"--format", "vtt"}).output.starts_with("WEBVTT\n\n00:00:0"));
}

TEST_CASE("transcribe says what is wrong with its input") {
  const Words command = {"transcribe", kSpeechModel, kChirps};
  check_outcome(run({"transcribe", kSpeechModel}), 2, "AUDIO");
  check_outcome(run(command + Words{"README.md"}), 1, "README.md: this is no audio");
  check_outcome(run(command + Words{"--language", "xx"}), 1, "de, en, fr");
  check_outcome(run(command + Words{"--max-seconds", "4"}), 1, "chirps.flac: the recording is longer");
  check_outcome(run(command + Words{"--format", "srt", "--json"}), 2, "subtitles");
  check_outcome(run({"predict", kSpeechModel, kChirps}), 2, "wick transcribe");
}

}  // namespace
}  // namespace wick::test
