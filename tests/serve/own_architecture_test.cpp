// An architecture that wick does not ship gets all that its own do: that of examples/gpt_neox.cpp.
#define main example_main         // NOLINT(readability-identifier-naming)
#include "examples/gpt_neox.cpp"  // NOLINT(bugprone-suspicious-include)
#undef main

#include "tests/serve/running.h"
#include "tests/support/byte_tokenizer.h"
#include "tests/support/recorded_case.h"

namespace wick::test {
namespace {

using models::LanguageModel;

// A random model that reads bytes, as a folder.
void save_random(const TempDir& folder, int64_t width) {
  manual_seed(1);
  const Json config = Json::object({{"model_type", "gpt_neox"},
                                    {"vocab_size", 257},
                                    {"hidden_size", width},
                                    {"intermediate_size", 2 * width},
                                    {"num_attention_heads", 2},
                                    {"num_hidden_layers", 1},
                                    {"eos_token_id", 256}});
  const TempDir words;
  const LanguageModel model(config, {}, data::Tokenizer::load(words.write("tokenizer.json", byte_tokenizer_json())),
                            neox::kRows);
  // An adapter cannot get a sharp answer out of a head of small weights.
  model.network().state_dict().at("embed_out.weight").mul_(20);
  model.save(folder.path());
}

TEST_CASE("own architecture: it gives Transformers' logits, and only to a program that names it") {
  for (const std::string name : {"gpt-neox", "gpt-neox-serial"}) {
    const RecordedCase recorded(name);
    const LanguageModel model = LanguageModel::load(recorded.folder.path(), {}, neox::kRows);
    recorded.check_logits(model);
    recorded.check_cached_logits(model, 4, 1);
    check_throws([&] { LanguageModel::load(recorded.folder.path()); }, "\"gpt_neox\" is not among");
  }
}

TEST_CASE("own architecture: it loads in its own size, and in 8 bits") {
  const TempDir folder;
  save_random(folder, 256);
  const auto stored = static_cast<double>(std::filesystem::file_size(folder.path("model.safetensors")));
  const int64_t before = memory_stats().allocated;
  const auto taken = [before](int64_t bytes) { return static_cast<double>(bytes - before); };
  Tensor exact;
  {
    reset_peak_memory_stats();
    const LanguageModel model = LanguageModel::load(folder.path(), {}, neox::kRows);
    CHECK(taken(memory_stats().peak_allocated) < 1.15 * stored);
    exact = model.logits({{{1, 2, 3}}}).detach();
  }
  const LanguageModel model = LanguageModel::load(folder.path(), {.weights = kInt8}, neox::kRows);
  CHECK(taken(memory_stats().allocated) < 0.3 * stored);
  check_close(model.logits({{{1, 2, 3}}}), exact, 0, 0.02 * amax(abs(exact)).item<double>());
}

TEST_CASE("own architecture: LoRA teaches it on 8-bit weights, and it generates and serves what it has learned") {
  const TempDir base;
  const TempDir work;
  save_random(base, 32);
  const data::Documents lesson =
      data::read_documents(work.write("lesson.jsonl", R"({"prompt": "lamp:", "completion": "oil"})"));
  train::fit_lora(lesson, {}, {.out = work.path("adapter"), .recipe = {.lr = 0.02}, .report = false},
                  {.model = base.path(), .weights = kInt8, .targets = {"all-linear"}, .architectures = neox::kRows});

  const auto load = [](const std::string& folder) { return LanguageModel::load(folder, {kInt8}, neox::kRows); };
  CHECK(models::generate(load(base.path()), {"lamp:"}, {.max_tokens = 3})[0].text != "oil");
  CHECK(models::generate(load(work.path("adapter")), {"lamp:"}, {.max_tokens = 3})[0].text == "oil");

  const Running running(serve::deploy(load(work.path("adapter"))));
  const Answer answer =
      running.post(kComplete, R"({"model": "m", "prompt": "lamp:", "max_tokens": 3, "temperature": 0})");
  CHECK_MESSAGE(answer.has(R"("text":"oil")"), answer.body);
}

}  // namespace
}  // namespace wick::test
