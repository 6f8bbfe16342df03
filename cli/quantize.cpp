// `wick quantize`: writes a language model as a GGUF file, and reports its size and what it has lost.
#include "wick/models/quantize.h"

#include <cmath>
#include <filesystem>
#include <unordered_set>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "formats/folder.h"
#include "formats/gguf/model.h"
#include "formats/origin.h"
#include "runtime/file.h"
#include "runtime/join.h"
#include "wick/system.h"

namespace wick::cli {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kCalibrationWindow = 512;
// Texts that have so many tokens in a row in common have been copied from each other, unless it is rare.
constexpr size_t kCopiedRun = 16;
constexpr double kRareShare = 0.02;

struct Flags {
  std::string out;
  bool overwrite = false;
  std::string weights;
  std::string calibrate;
  std::optional<int64_t> calibration_tokens;
};

struct Report {
  models::QuantizedFile file;
  std::optional<models::Divergence> lost{};
  double seen_share = 0;  // of --data, in the text of --calibrate
};

// Such as "Q4_K_M" or "int8".
std::string parse_file_type(std::string text) {
  const std::vector<std::string> names = models::gguf_file_types();
  for (char& letter : text) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  const std::optional<WeightType> type = find_weight_type(text);
  for (Text name : names) {
    if (type && find_weight_type(name) == type) return name;
  }
  return names[parse_choice(text, names)];
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

// A GGUF file may be split into parts. One that lies beside a model's own files is none of them.
bool is_file_of(hub::Repository& model, Text path) {
  const std::optional<std::string> own = model.gguf_name();
  std::error_code missing;
  for (const fs::directory_entry& file : fs::directory_iterator(model.folder(), missing)) {
    const std::string name = file.path().filename();
    const bool is_read = own ? name == *own || (gguf::Split::of(*own) && gguf::Split::of(name)) ||
                                   name == kAdapterConfigFile || name == kAdapterWeightsFile
                             : !gguf::has_extension(name);
    if (is_read && is_same_file(file, path)) return true;
  }
  return false;
}

void check_out(const Arguments& arguments, const Flags& flags, hub::Repository& model) {
  { const AtomicFile trial(flags.out); }
  if (!exists(flags.out)) return;
  std::vector<hub::Repository> sources = {model};
  if (!arguments.adapter.empty()) sources.emplace_back(arguments.adapter, model.options());
  if (model.optional_file(kAdapterConfigFile)) {
    if (std::optional<hub::Repository> base = open_base(model)) sources.push_back(*base);
  }
  if (is_same_file(input_path(arguments.data_path), flags.out) ||
      is_same_file(input_path(flags.calibrate), flags.out) ||
      std::ranges::any_of(sources, [&](hub::Repository& source) { return is_file_of(source, flags.out); })) {
    fail(printable(flags.out), "this is one of the command's inputs: choose another file");
  }
  if (!flags.overwrite) fail(printable(flags.out), "it exists: choose another file, or replace it with --overwrite");
}

std::optional<data::Documents> read_text(Text path) {
  if (path.empty()) return {};
  data::Documents documents = data::read_documents(input_path(path));
  for (Text note : documents.notes) print_note(note);
  return documents;
}

bool is_quantized(hub::Repository& model) {
  const std::optional<std::string> name = model.gguf_name();
  return name && std::ranges::any_of(gguf::ModelFile(model, *name).tensors,
                                     [](const auto& entry) { return entry.second.type.is_quantized(); });
}

// An adapter is merged in float32, so that its change is rounded only once. Of blocks, merge() widens those that it
// changes, and the others can stay as they are.
models::LanguageModel open_source(Arguments arguments, const Flags& flags, hub::Repository& repository,
                                  ProgressDisplay& display) {
  const bool is_adapter = repository.optional_file(kAdapterConfigFile).has_value();
  if (is_adapter || !arguments.adapter.empty()) {
    hub::Repository base = (is_adapter ? open_base(repository) : std::nullopt).value_or(repository);
    if (!is_quantized(base)) {
      arguments.weights = kFloat32;
    } else if (const std::optional<WeightType> type = find_weight_type(flags.weights); !type || type->is_quantized()) {
      display.note(
          "the base is quantized, so rounding it again can undo much of the adapter; `wick export-adapter` keeps it "
          "apart");
    }
  }
  models::LanguageModel model = open_language_model(arguments);
  if (const std::string name = model.adapters().active(); !name.empty()) model.adapters().merge(name);
  return model;
}

// Calls visit(hash) for each run of so many tokens.
template <class Visit>
void for_each_run(const data::TokenSequences& sequences, size_t length, const Visit& visit) {
  for (const data::TokenSequence& sequence : sequences) {
    for (size_t i = 0; i + length <= sequence.tokens.size(); ++i) {
      const auto* bytes = reinterpret_cast<const char*>(&sequence.tokens[i]);
      visit(std::hash<std::string_view>()({bytes, length * sizeof(int64_t)}));
    }
  }
}

double seen_share(const data::TokenSequences& text, const data::TokenSequences& calibration) {
  size_t longest = 0;
  for (const data::TokenSequence& sequence : text) longest = std::max(longest, sequence.tokens.size());
  const size_t length = std::min(longest, kCopiedRun);
  std::unordered_set<size_t> unseen;
  for_each_run(text, length, [&](size_t run) { unseen.insert(run); });
  const auto all = static_cast<double>(unseen.size());
  for_each_run(calibration, length, [&](size_t run) { unseen.erase(run); });
  return 1 - static_cast<double>(unseen.size()) / all;
}

void print_report(const Report& report, const Arguments& arguments, const Flags& flags) {
  const auto& [file, lost, seen] = report;
  const bool is_held_out = seen < kRareShare;
  if (arguments.json) {
    std::vector<std::pair<std::string, Json>> fields = {
        {"model", flags.out},
        {"weights", flags.weights},
        {"bytes", file.bytes},
        {"bits_per_weight", file.bits_per_weight},
        {"matrices", Json::object({file.matrices.begin(), file.matrices.end()})},
        {"calibration_tokens", file.calibration_tokens},
        {"peak_memory_bytes", memory_stats(arguments.device).peak_allocated}};
    if (lost) {
      fields.insert(fields.end(), {{"tokens", lost->source.tokens},
                                   {"held_out", is_held_out},
                                   {"kl_divergence", lost->kl},
                                   {"top_token_agreement", lost->agreement},
                                   {"perplexity", lost->other.value()},
                                   {"source_perplexity", lost->source.value()}});
    }
    return print(Json::object(fields).line());
  }
  std::string text =
      concat("size: ", size_text(static_cast<double>(file.bytes)), " (", fixed(file.bits_per_weight, 2),
             " bits per weight)\nmatrices: ",
             join(file.matrices, ", ", [](const auto& kind) { return concat(kind.second, ' ', kind.first); }), '\n');
  if (file.calibration_tokens > 0) text += concat("calibrated on: ", grouped(file.calibration_tokens), " tokens\n");
  if (lost) {
    text += concat("measured on: ", grouped(lost->source.tokens), " tokens", is_held_out ? "" : ", not held out",
                   "\nKL divergence: ", fixed(lost->kl, 5), "\nsame top token: ", percent(lost->agreement),
                   "\nperplexity: ", fixed(lost->other.value(), 3), " (the source has ", fixed(lost->source.value(), 3),
                   ")\n");
  }
  print(concat(text, "model: ", as_text(flags.out), '\n'));
}

int run_quantize(const Arguments& arguments, const Flags& flags) {
  if (flags.calibration_tokens && flags.calibrate.empty()) throw UsageError("--calibration-tokens needs --calibrate");
  if (arguments.window && arguments.data_path.empty()) throw UsageError("--window needs --data");
  if (flags.calibrate == "-" && arguments.data_path == "-")
    throw UsageError("only one of --calibrate and --data can be standard input");
  check_available(arguments.device);
  ProgressDisplay display;
  hub::Repository repository(arguments.model, display.hub_options());
  check_out(arguments, flags, repository);
  const std::optional<data::Documents> calibration = read_text(flags.calibrate);
  const std::optional<data::Documents> data = read_text(arguments.data_path);
  catch_stop_signals();
  const models::LanguageModel source = open_source(arguments, flags, repository, display);

  const auto shown = [&](const char* task, const char* if_stopped) {
    return [&display, &flags, task, if_stopped, start = std::chrono::steady_clock::now()](double done) {
      if (stop_requested()) fail(printable(flags.out), "interrupted ", if_stopped);
      display.show(task, done, start);
    };
  };
  models::QuantizeOptions options{.weights = flags.weights, .on_note = [&](Text note) { display.note(note); }};
  if (calibration)
    options.calibration = source.tokenize(*calibration, std::min(source.config().context, kCalibrationWindow));
  if (flags.calibration_tokens) options.calibration_tokens = *flags.calibration_tokens;
  const data::TokenSequences text = data ? source.tokenize(*data, arguments.window) : data::TokenSequences();
  const bool makes_blocks = find_weight_type(flags.weights).value_or(kQ4_K).is_quantized();  // as each mix does
  options.on_progress = shown(calibration && makes_blocks ? "calibrating" : "quantizing", "before it was written");
  Report report{models::quantize(source, flags.out, options)};

  if (data) {
    if (report.file.calibration_tokens > 0) report.seen_share = seen_share(text, options.calibration);
    if (report.seen_share >= kRareShare) {
      display.note(concat(percent(report.seen_share),
                          " of --data is also in the text of --calibrate, so other text will lose more than this"));
    }
    try {
      const auto written = models::LanguageModel::load(fs::absolute(flags.out), {.device = arguments.device});
      report.lost = models::divergence(source, written, text, shown("measuring", "while it was measured"));
      if (!std::isfinite(report.lost->kl + report.lost->other.value() + report.lost->source.value()))
        fail(printable(arguments.model), "the perplexity is not finite, so the weights are damaged");
    } catch (const Error&) {
      display.note(concat(printable(flags.out), " has been written whole, but not measured"));
      throw;
    }
  }
  display.erase_bar();
  print_report(report, arguments, flags);
  return kSuccess;
}

}  // namespace

void declare_quantize(Command& parent, Arguments& arguments) {
  const auto flags = std::make_shared<Flags>();
  Command& command = parent.add_command("quantize", "Write a language model as a GGUF file, in fewer bits",
                                        [flags](const Arguments& given) { return run_quantize(given, *flags); });
  command.add_path("MODEL", "", "A model's or an adapter's folder or Hugging Face id, or a GGUF file", arguments.model);
  command.add(
      "--weights", "NAME", "One of " + join(models::gguf_file_types(), ", "),
      [flags](Text text) { flags->weights = parse_file_type(text); }, Occurs::kOnce);
  command.add_path("--out", "FILE", "The GGUF file to write", flags->out);
  command.add_switch("--overwrite", "Replace the file in --out, once the new one is whole", flags->overwrite);
  command.add_optional_path("--calibrate", "TEXT", "A file of text by which to round better; it takes minutes",
                            flags->calibrate);
  command.add_count("--calibration-tokens",
                    concat("The most tokens to take from it: ", models::QuantizeOptions().calibration_tokens),
                    flags->calibration_tokens);
  command.add_optional_path("--data", "TEXT", "A file of other text, on which to measure what has been lost",
                            arguments.data_path);
  command.add_count("--window", "Tokens in each piece that --data is cut into; the context, up to 1024",
                    arguments.window);
  add_adapter_flag(command, arguments);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
