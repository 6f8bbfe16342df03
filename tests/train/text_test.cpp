// Fine-tuning a text classifier.
#include "wick/train/text.h"

#include "tests/support/encoders.h"

namespace wick::test {
namespace {

struct Run : TempDir {
  train::Progress fit(const std::string& out, const train::TextOptions& text, const train::Recipe& recipe,
                      int64_t stop_after = -1) {
    int64_t step = 0;
    return train::fit_text(examples, {},
                           {.out = path(out),
                            .recipe = recipe,
                            .resume = true,
                            .report = false,
                            .on_progress = [&](const train::Progress& now) { step = now.step; },
                            .on_note = [&](const std::string& note) { notes += note + '\n'; },
                            .should_stop = [&] { return step == stop_after; }},
                           text);
  }

  data::LabelledTexts examples = data::read_labelled_texts(write("data.csv", opinions_csv()));
  std::string notes;
};

TEST_CASE("text: all weights or an adapter learn the classes, and the result is a whole model") {
  Run run;
  for (const auto& [base, lora] : {std::pair("embedder", false), std::pair("masked", true)}) {
    INFO(std::string(base));
    const train::Recipe recipe{.max_steps = 40, .batch_size = 12, .eval_every = 10, .lr = lora ? 0.03 : 0.01};
    CHECK(run.fit(base, {.model = encoder_folder(base), .lora = lora}, recipe).best_score == 1);
    const auto model = models::TextEncoder::load(run.path(base));
    CHECK(model.config().labels == std::vector<std::string>{"no", "yes"});
    CHECK(model.evaluate(run.examples).value() == 1);
    CHECK(model.config().max_length == (lora ? std::nullopt : std::optional<int64_t>(24)));

    const NamedTensors before = tiny_encoder(base).network().state_dict();
    const auto has_changed = [&, prefix = lora ? "" : "bert."](const std::string& name) {
      return !equal(model.network().state_dict().at(prefix + name), before.at(name));
    };
    const std::string layer = lora ? "roberta.encoder.layer.0.attention.self." : "encoder.layer.0.attention.self.";
    CHECK(has_changed(layer + "query.weight"));
    CHECK(has_changed(layer + "key.weight") == !lora);
  }
}

TEST_CASE("text: a resumed run keeps its options, and ends with the same bits") {
  Run run;
  const train::TextOptions options{
      .model = encoder_folder("tagger"), .holdout = 0.25, .max_length = 6, .rank = 2, .weights = kInt8};
  const train::Recipe recipe{.max_steps = 6, .batch_size = 6};
  run.fit("whole", options, recipe);
  CHECK(run.notes.find("6 of the 24 texts are held out") != std::string::npos);
  CHECK(run.notes.find("texts are cut to 6 tokens") != std::string::npos);
  CHECK(run.fit("broken", options, recipe, 4).step == 4);
  CHECK(run.fit("broken", {.model = options.model}, {}).step == 6);
  CHECK(read_file(run.path("whole/model.safetensors")) == read_file(run.path("broken/model.safetensors")));
  check_throws([&] { run.fit("broken", {.model = options.model, .rank = 3}, {}); }, "rank");
}

TEST_CASE("text: data and options that cannot work are refused before training") {
  Run run;
  const std::string model = encoder_folder("classifier");
  check_throws([&] { run.fit("a", {.model = model, .lora = false, .rank = 2}, {}); }, "for LoRA alone");
  check_throws([&] { run.fit("b", {.model = model, .targets = "query"}, {}); }, "q_lin");
  run.examples.items.push_back({encoder_texts(true).back(), "no", 99});
  check_throws([&] { run.fit("c", {.model = model}, {}); }, "data.csv:99: ");
  run.examples.items.resize(1);
  check_throws([&] { run.fit("d", {.model = model}, {}); }, "there is only \"yes\"");
}

}  // namespace
}  // namespace wick::test
