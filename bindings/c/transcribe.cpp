// The C API's call for speech.
#include "bindings/c/model.h"

namespace wick::c {
namespace {

data::Audio read_audio(const wick_audio& audio) {
  if ((audio.path != nullptr) + (audio.bytes != nullptr) + (audio.samples != nullptr) != 1)
    misuse("audio needs exactly one of path, bytes and samples");
  if (audio.path != nullptr) return data::Audio::open(audio.path);
  if (audio.bytes != nullptr) return data::Audio::decode({static_cast<const char*>(audio.bytes), audio.count});
  return {audio.samples->values, audio.rate};
}

}  // namespace
}  // namespace wick::c

using namespace wick;
using namespace wick::c;

wick_status wick_transcribe(wick_model* model, const wick_audio* audio, const wick_transcribe_options* options,
                            char** text, char** language) {
  return call([&] {
    if (language != nullptr) *language = nullptr;
    char*& made = result(text, "text");
    const Turn turn(model);
    const models::Transcriber& transcriber = turn->transcriber();
    const wick_transcribe_options own = read_sized(options);
    const models::Transcript heard =
        transcriber.transcribe(read_audio(read_sized(given(audio, "audio"), "audio")),
                               {.language = or_default(own.language, ""),
                                .translate = own.translate != 0,
                                .timestamps = own.on_segment != nullptr,
                                .prompt = or_default(own.prompt, ""),
                                .max_seconds = or_default(own.max_seconds, data::kLongestAudio)});
    for (size_t i = 0; own.on_segment != nullptr && i < heard.segments.size(); ++i) {
      const models::Segment& segment = heard.segments[i];
      own.on_segment(own.user, segment.start, segment.end, segment.text.c_str());
    }
    std::unique_ptr<char, decltype(&wick_text_free)> words(new_text(heard.text), wick_text_free);
    if (language != nullptr) *language = new_text(heard.language);
    made = words.release();
  });
}
