// Writes down a recording, segment by segment: scripts/example transcribe openai/whisper-base talk.flac
#include <wick/models/transcriber.h>

#include <iostream>

using namespace wick;

int main(int argc, char** argv) try {
  if (argc != 3) throw Error("usage: transcribe MODEL AUDIO");
  const auto model = models::Transcriber::load(argv[1]);
  const models::Transcript heard = model.transcribe(data::Audio::open(argv[2]), {.timestamps = true});
  std::cout << heard.seconds << " seconds of " << models::language_name(heard.language) << '\n';
  for (const models::Segment& segment : heard.segments) {
    std::cout << segment.start << " to " << segment.end << ": " << segment.text << '\n';
  }
  return heard.segments.empty() ? 1 : 0;
} catch (const Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
