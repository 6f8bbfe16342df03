// `wick transcribe`: the words of recordings, as text, as subtitles or as JSON.
#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/models/transcriber.h"

namespace wick::cli {
namespace {

enum class Format : uint8_t { kText, kSrt, kVtt };

struct Flags {
  models::TranscribeOptions options;
  Format format = Format::kText;
};

std::string text_of(const models::Transcript& transcript, const Flags& flags) {
  if (flags.format != Format::kText)
    return as_lines(flags.format == Format::kSrt ? transcript.srt() : transcript.vtt());
  if (!flags.options.timestamps) return as_text(transcript.text) + '\n';
  std::string lines;
  for (const models::Segment& segment : transcript.segments)
    lines += concat("[", fixed(segment.start, 2), " - ", fixed(segment.end, 2), "] ", as_text(segment.text), "\n");
  return lines;
}

Json json_of(const std::vector<models::Transcript>& transcripts) {
  std::vector<Json> texts;
  std::vector<Json> languages;
  std::vector<Json> seconds;
  std::vector<Json> segments;
  for (const models::Transcript& transcript : transcripts) {
    texts.emplace_back(transcript.text);
    languages.push_back(transcript.language.empty() ? Json(nullptr) : Json(transcript.language));
    seconds.emplace_back(transcript.seconds);
    std::vector<Json> own;
    own.reserve(transcript.segments.size());
    for (const models::Segment& segment : transcript.segments)
      own.push_back(Json::object({{"start", segment.start}, {"end", segment.end}, {"text", segment.text}}));
    segments.push_back(Json::array(own));
  }
  return Json::object({{"texts", Json::array(texts)},
                       {"languages", Json::array(languages)},
                       {"seconds", Json::array(seconds)},
                       {"segments", Json::array(segments)}});
}

int run_transcribe(const Arguments& arguments, const Flags& flags) {
  const bool subtitles = flags.format != Format::kText;
  if (subtitles && (arguments.json || arguments.inputs.size() > 1))
    throw UsageError("subtitles are for one recording, and not for --json");
  // A wrong path shows before a download does.
  std::vector<data::Audio> recordings;
  recordings.reserve(arguments.inputs.size());
  for (const std::string& path : arguments.inputs) recordings.push_back(data::Audio::open(input_path(path)));

  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  require_task(repository, arguments, models::Task::kTranscribe);
  const auto model = models::Transcriber::load(repository, {arguments.weights, arguments.device});
  display.erase_bar();
  models::TranscribeOptions options = flags.options;
  options.timestamps = options.timestamps || subtitles;

  std::vector<models::Transcript> transcripts;
  for (const data::Audio& audio : recordings) {
    models::Transcript transcript = model.transcribe(audio, options);
    if (transcript.text.empty()) transcript.notes.emplace_back("no speech was heard");
    for (const std::string& note : transcript.notes) print_note(concat(printable(audio.name()), ": ", note));
    if (arguments.json) {
      transcripts.push_back(std::move(transcript));
    } else {
      const bool needs_heading = flags.options.timestamps && recordings.size() > 1;
      print((needs_heading ? as_text(audio.name()) + ":\n" : "") + text_of(transcript, flags));
    }
  }
  if (arguments.json) print(json_of(transcripts).line());
  return kSuccess;
}

}  // namespace

void predict(models::Transcriber& /*model*/, const Arguments& /*arguments*/) {
  throw UsageError("this is a speech model: run it with `wick transcribe MODEL AUDIO`");
}

void declare_transcribe(Command& parent, Arguments& arguments) {
  const auto flags = std::make_shared<Flags>();
  models::TranscribeOptions& options = flags->options;
  Command& command = parent.add_command("transcribe", "Write down what is said in recordings",
                                        [flags](const Arguments& given) { return run_transcribe(given, *flags); });
  command.add_path("MODEL", "", "A model's folder, or a Hugging Face id such as openai/whisper-base", arguments.model);
  command.add(
      "AUDIO", "", "WAV, FLAC or Ogg files; - is standard input", [&](Text text) { arguments.inputs.push_back(text); },
      Occurs::kInARow);
  command.add("--language", "NAME", "What is spoken, such as de or German; by default it is detected",
              [&](Text text) { options.language = text == "auto" ? "" : text; });
  command.add_switch("--translate", "Write English, whatever is spoken", options.translate);
  command.add_switch("--timestamps", "Print each segment with its start and end", options.timestamps);
  command.add("--format", "NAME", "text (the default), or subtitles: srt or vtt", [flags](Text text) {
    flags->format = static_cast<Format>(parse_choice(text, {"text", "srt", "vtt"}));
  });
  command.add("--prompt", "TEXT", "Text that the speech seems to follow, to suggest names and spellings",
              [&](Text text) { options.prompt = text; });
  command.add_switch("--no-guards", "Keep what the model writes for silence, and its endless repeats",
                     [&] { options.guards = false; });
  command.add("--max-seconds", "N", "Refuse a longer recording: 14400",
              [&](Text text) { options.max_seconds = parse_positive(text); });
  add_weights_flag(command, arguments);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
