// `wick embed`, `wick rerank`, and `wick predict` with a text encoder.
#include <filesystem>
#include <memory>

#include "cli/flags.h"
#include "cli/model.h"
#include "cli/output.h"
#include "data/text/text_file.h"
#include "models/encoder/results.h"
#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

using Texts = std::vector<std::string>;

constexpr int64_t kDefaultTop = 5;

bool ranks(const models::TextEncoderConfig& config) {
  return config.head == models::HeadKind::kSequence && config.labels.size() == 1;
}

// What the model is for, and the command for that.
std::string purpose_of(const models::TextEncoderConfig& config) {
  if (config.head == models::HeadKind::kNone) return "this model has no head: run it with `wick embed`";
  if (config.head == models::HeadKind::kTokens) return "this model finds entities: run it with `wick predict`";
  return ranks(config) ? "this model gives one score, as a reranker does: run it with `wick rerank`"
                       : "this model classifies texts: run it with `wick predict`";
}

void note_file_names(const Texts& arguments) {
  const auto file = std::ranges::find_if(arguments, [](Text argument) {
    std::error_code ignored;
    return argument != "-" && std::filesystem::is_regular_file(argument, ignored);
  });
  if (file == arguments.end()) return;
  print_note(concat(quote(*file), " is taken as a text, not as a file; for the file's lines, write `- < ",
                    printable(*file), '`'));
}

// Each argument is a text, but for "-", which stands for the lines of standard input that are not blank.
Texts read_texts(const Texts& arguments) {
  note_file_names(arguments);
  Texts texts;
  for (const std::string& argument : arguments) {
    if (argument != "-") {
      texts.push_back(argument);
      continue;
    }
    const std::string all = data::decode_whole_text(read_file(input_path(argument)), "standard input");
    int64_t count = 0;
    int64_t first_blank = 0;
    for (data::Lines lines(all); const std::optional<data::Line> line = lines.next();) {
      texts.emplace_back(line->text);
      if (line->number != ++count && first_blank == 0) first_blank = count;
    }
    if (first_blank > 0) {
      print_note(concat("standard input: blank lines are skipped, so from line ", first_blank,
                        " on the results do not match the lines' numbers; --json has each result's text"));
    }
  }
  if (texts.empty()) fail("standard input", "there is no text");
  return texts;
}

void note_cuts(int64_t cut, size_t all) {
  if (cut > 0)
    print_note(concat(cut, " of ", all, all == 1 ? " text" : " texts", cut == 1 ? " was" : " were",
                      " cut to the length that the model's files give"));
}

int run_embed(const Arguments& arguments, const models::EmbedOptions& options) {
  const models::TextEncoder model = open_text_encoder(arguments);
  if (model.config().head != models::HeadKind::kNone)
    print_note(purpose_of(model.config()) + "; its vectors were not trained to be compared");
  const Texts texts = read_texts(arguments.inputs);
  std::vector<models::EncoderInput> inputs;
  inputs.reserve(texts.size());
  for (const std::string& text : texts) inputs.push_back(model.tokenize_to_embed(text, options));
  const Tensor embeddings = model.shorten(model.embed_tokens(inputs), options.dimensions);
  note_cuts(std::ranges::count_if(inputs, [](const auto& input) { return input.truncated > 0; }), inputs.size());
  for (int64_t i = 0; i < embeddings.size(0); ++i) {
    const std::string row = models::floats_text(embeddings[i], arguments.json ? ',' : ' ');
    print(arguments.json ? concat(i == 0 ? R"({"embeddings":[[)" : ",[", row, ']') : row + '\n');
  }
  if (arguments.json) print(concat(R"(],"texts":)", Json::array({texts.begin(), texts.end()}).compact(), "}\n"));
  return kSuccess;
}

int run_rerank(const Arguments& arguments, const std::string& query) {
  const models::TextEncoder model = open_text_encoder(arguments);
  if (!ranks(model.config())) throw UsageError(purpose_of(model.config()));
  const Texts documents = read_texts(arguments.inputs);
  std::vector<models::Ranked> ranked = model.rerank(query, documents);
  note_cuts(std::ranges::count_if(ranked, [](const auto& one) { return one.truncated > 0; }), ranked.size());
  ranked.resize(std::min(std::ssize(ranked), arguments.top.value_or(INT64_MAX)));
  std::vector<Json> results;
  std::string lines;
  for (const models::Ranked& one : ranked) {
    results.push_back(Json::object({{"index", one.index}, {"score", one.score}, {"text", documents[one.index]}}));
    lines += concat(fixed(one.score, 4), '\t', one.index, '\t', as_text(documents[one.index]), '\n');
  }
  print(arguments.json ? Json::object({{"results", Json::array(results)}}).line() : lines);
  return kSuccess;
}

void add_encoder_flags(Command& command, Arguments& arguments, Text name, Text help) {
  command.add(
      name, "", help + "; - is each line of standard input", [&](Text text) { arguments.inputs.push_back(text); },
      Occurs::kInARow);
  add_max_length_flag(command, arguments);
  add_adapter_flag(command, arguments);
  add_weights_flag(command, arguments);
}

}  // namespace

void predict(models::TextEncoder& model, const Arguments& arguments) {
  const models::HeadKind head = model.config().head;
  if (head == models::HeadKind::kNone)
    throw UsageError(purpose_of(model.config()) + ", or give it one with `wick train text`");
  if (ranks(model.config())) print_note(purpose_of(model.config()) + ", unless it was trained to score a text alone");
  if (head == models::HeadKind::kTokens && arguments.top)
    throw UsageError("--top has no meaning for a model that finds entities");
  const Texts texts = read_texts(arguments.inputs);
  if (model.config().max_length)
    note_cuts(std::ranges::count_if(texts, [&](Text text) { return model.tokenize(text).truncated > 0; }),
              texts.size());
  std::vector<Json> predictions;
  std::string lines;
  if (head == models::HeadKind::kTokens) {
    for (const std::vector<models::Entity>& entities : model.find_entities(texts)) {
      const std::string& text = texts[predictions.size()];
      predictions.push_back(Json::object({{"text", text}, {"entities", models::entities_json(entities, text)}}));
      lines += as_text(text) + '\n';
      for (const models::Entity& entity : entities)
        lines += concat("  ", fixed(entity.score, 4), "  ", as_text(entity.label), "  ", as_text(text_of(entity, text)),
                        '\n');
    }
  } else {
    for (std::vector<models::LabelScore>& classes : model.classify(texts)) {
      const std::string& text = texts[predictions.size()];
      classes.resize(std::min(std::ssize(classes), arguments.top.value_or(kDefaultTop)));
      lines += as_text(text) + '\n';
      std::vector<Json> top;
      for (const auto& [index, score, label] : classes) {
        top.push_back(Json::object({{"index", index}, {"probability", score}, {"label", label}}));
        lines += concat("  ", fixed(score, 4), "  ", as_text(label), '\n');
      }
      predictions.push_back(Json::object({{"text", text}, {"top", Json::array(top)}}));
    }
  }
  print(arguments.json ? Json::object({{"predictions", Json::array(predictions)}}).line() : lines);
}

void add_max_length_flag(Command& command, Arguments& arguments) {
  command.add_count("--max-length", "For a text encoder: cut each text to so many tokens", arguments.max_length);
}

void declare_embed(Command& parent, Arguments& arguments) {
  const auto options = std::make_shared<models::EmbedOptions>();
  Command& command = parent.add_command("embed", "Turn texts into vectors that are close where their meanings are",
                                        [options](const Arguments& given) { return run_embed(given, *options); });
  command.add_path("MODEL", "", "A model's folder, or a Hugging Face id such as sentence-transformers/all-MiniLM-L6-v2",
                   arguments.model);
  add_encoder_flags(command, arguments, "TEXT", "The texts");
  command.add("--prompt-name", "NAME", "Which of the model's prompts goes before each text, such as query",
              [options](Text text) { options->prompt_name = text; });
  command.add_count("--dimensions", "Keep only the first so many", options->dimensions);
  add_running_flags(command, arguments);
}

void declare_rerank(Command& parent, Arguments& arguments) {
  const auto query = std::make_shared<std::string>();
  Command& command = parent.add_command("rerank", "Sort documents by how well they answer a query",
                                        [query](const Arguments& given) { return run_rerank(given, *query); });
  command.add_path("MODEL", "", "A model's folder, or a Hugging Face id such as cross-encoder/ms-marco-MiniLM-L6-v2",
                   arguments.model);
  command.add(
      "QUERY", "", "What is searched for", [query](Text text) { *query = text; }, Occurs::kOnce);
  add_encoder_flags(command, arguments, "DOCUMENT", "The texts to sort");
  command.add_count("--top", "Print only the best so many", arguments.top);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
