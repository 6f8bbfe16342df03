// Adapters over quantized bases: training on a GGUF file, merging, and the adapter's own GGUF file.
#include <filesystem>

#include "formats/gguf/file.h"
#include "models/language/gguf_files.h"
#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/peft.h"
#include "wick/train/lora.h"

namespace wick::test {
namespace {

using models::LanguageModel;

Tensor logits_of(const LanguageModel& model) {
  const NoGradGuard no_grad;
  return model.logits({{bytes_of("a wick burns")}});
}

// A base as a folder of floats and as a file in 4 bits.
struct Base {
  explicit Base(const std::vector<std::pair<std::string, Json>>& changes = {}) {
    tiny_model("llama", changes).save(floats);
    models::write_gguf(LanguageModel::load(floats, {kQ4_0}), file);
  }

  train::Progress fit(const std::string& out, const train::Recipe& recipe, train::LoraOptions lora = {}) const {
    if (lora.model.empty()) lora.model = std::filesystem::relative(file);
    return train::fit_lora(data, {}, {.out = folder.path(out), .recipe = recipe, .resume = true}, lora);
  }

  NamedTensors adapter(const std::string& out) const {
    return safetensors::load(folder.path(out + "/adapter_model.safetensors")).tensors;
  }

  TempDir folder;
  std::string floats = folder.path("base");
  std::string file = folder.path("base.gguf");
  data::Documents data{.items = {{"cat:", "meow"}, {"dog:", "woof woof"}, {"a big cow:", "m"}}};
};

Tensor tensor_in(const gguf::File& file, const std::string& name) {
  const auto info = std::ranges::find(file.tensors, name, &gguf::TensorInfo::name);
  REQUIRE(info != file.tensors.end());
  return file.read_rows(*info, 0, info->shape[0]);
}

TEST_CASE("fit_lora on a GGUF file learns what it does on the same blocks from a folder") {
  const Base base;
  const std::string exported = base.folder.path("of_file/adapter.gguf");
  const train::Recipe recipe{.max_steps = 6, .lr = 0.02};
  base.fit("of_file", recipe, {.gguf = exported});
  base.fit("of_folder", recipe, {.model = base.floats, .weights = kQ4_0});
  for (const auto& [name, values] : base.adapter("of_file")) check_close(values, base.adapter("of_folder").at(name));
  CHECK(Json::read(base.folder.path("of_file/checkpoint.json"))["preferences"]["checkpointing"].text() == "yes");

  const std::string named(
      Json::read(base.folder.path("of_file/adapter_config.json"))["base_model_name_or_path"].text());
  CHECK(std::filesystem::path(named).is_absolute());
  const LanguageModel adapted = LanguageModel::load(base.folder.path("of_file"));
  CHECK(adapted.adapters().base_weight("model.layers.0.self_attn.q_proj").type() == kQ4_0);
  const LanguageModel model = LanguageModel::load(base.file);
  CHECK(mismatch(logits_of(model), logits_of(adapted), 0, 0.1) != "");
  model.load_adapter("a", exported);
  CHECK(equal(logits_of(model), logits_of(adapted)));
}

TEST_CASE("fit_lora resumes on a GGUF file wherever it has moved, but not if a bit of it has changed") {
  const Base base;
  base.fit("unbroken", {.epochs = 4});
  base.fit("broken", {.epochs = 4, .max_steps = 2});
  std::string bytes = read_file(base.file);
  const std::string moved = base.folder.write("moved.gguf", bytes);
  const gguf::File file(base.file);
  const gguf::TensorInfo& last = *std::ranges::find(file.tensors, "token_embd.weight", &gguf::TensorInfo::name);
  bytes[last.offset + last.bytes() - 1] ^= 1;
  write_file(base.file, bytes);
  check_throws([&] { base.fit("broken", {.max_steps = 4}); }, "base was a GGUF file");
  base.fit("broken", {.max_steps = 4}, {.model = moved});
  for (const auto& [name, values] : base.adapter("broken")) CHECK(equal(values, base.adapter("unbroken").at(name)));
}

TEST_CASE("fit_lora over blocks takes the memory of 256 tokens whatever the batch, and weighs each token alike") {
  Base base({{"max_position_embeddings", 256}, {"num_hidden_layers", 1}});
  base.data.items = {};
  for (const int length : {120, 30, 100, 110, 120, 90})
    base.data.items.push_back({"say:", std::string(length, static_cast<char>('a' + length / 10))});
  const auto peak_of_step = [&](const std::string& out, int64_t batch_size) {
    int64_t peak = 0;
    train::FitOptions options{.out = base.folder.path(out), .report = false};
    // The second epoch never comes, and so neither does an evaluation.
    options.recipe = {.epochs = 2,
                      .batch_size = batch_size,
                      .accumulate = 6 / batch_size,
                      .eval_every = 2,
                      .optimizer = "sgd",
                      .lr = 0.1,
                      .warmup = 0};
    options.on_progress = [&](const train::Progress&) { peak = memory_stats().peak_allocated; };
    options.should_stop = [&] {
      reset_peak_memory_stats();
      return peak != 0;
    };
    train::fit_lora(base.data, {}, options, {.model = base.file});
    return peak;
  };
  // A pass holds two or three of the examples, of which the whole batch has the tokens of five of the longest.
  CHECK(peak_of_step("whole", 6) < 5 * peak_of_step("single", 1) / 2);
  for (const auto& [name, values] : base.adapter("whole")) {
    CHECK(amax(abs(values)).item<double>() > 1e-4);
    check_close(values, base.adapter("single").at(name));
  }
}

TEST_CASE("many tokens over blocks keep only the inputs of runs of layers, and the gradients keep their bits") {
  for (const char* type : kModelTypes) {
    const TempDir folder;
    tiny_model(type, {{"max_position_embeddings", 160}, {"num_hidden_layers", 5}}).save(folder.path());
    const LanguageModel model = LanguageModel::load(folder.path(), {kQ4_0});
    std::vector<Tensor> matrices;
    for (const auto& [name, rank] : {std::pair("a", 2), std::pair("b", 3)}) {
      nn::LoraConfig config = everywhere(rank);
      config.lora_dropout = 0.2;
      add_random_adapter(model.adapters(), name, config);
      for (const Tensor& matrix : model.adapters().parameters(name)) matrices.push_back(matrix);
    }
    model.network().train();
    // With the memory that is held between the two passes.
    const auto gradients = [&](bool checkpointing, int64_t tokens) {
      manual_seed(4);
      std::vector<data::TokenSequence> batch;
      for (const int64_t length : {int64_t{150}, int64_t{100}, tokens - 250})
        batch.push_back({randint(0, 256, length + 1).to_vector<int64_t>()});
      model.set_checkpointing(checkpointing);
      const int64_t before = memory_stats().allocated;
      const Tensor loss = model.loss(batch, Reduction::kMean, {"b", "", "a"});
      const int64_t held = memory_stats().allocated - before;
      return std::pair(autograd::grad({loss}, matrices), held);
    };
    const std::vector<Tensor> expected = gradients(false, 385).first;
    const auto [actual, held] = gradients(true, 385);
    for (size_t i = 0; i < actual.size(); ++i) {
      CHECK(amax(abs(expected[i])).item<double>() > 0);
      CHECK(equal(actual[i], expected[i]));
    }
    const int64_t one_input = int64_t{384} * 32 * element_size(kFloat32);
    CHECK(held + 2 * one_input < gradients(true, 384).second);
  }
}

TEST_CASE("an adapter's GGUF file has llama.cpp's names, row order and scale, and reads back") {
  const TempDir folder;
  const std::string path = folder.path("adapter.gguf");
  const LanguageModel model = tiny_model("llama", {{"tie_word_embeddings", false}});
  nn::LoraConfig config = everywhere(4);
  config.use_rslora = true;
  config.rank_pattern = {{"k_proj", 3}};
  config.alpha_pattern = {{"v_proj", 1}};
  add_random_adapter(model.adapters(), "a", config);
  model.save_adapter("a", path);

  const gguf::File file(path);
  CHECK(file.metadata.text("general.type") == "adapter");
  CHECK(file.metadata.text("general.architecture") == "llama");
  CHECK(file.metadata.real("adapter.lora.alpha") == 8);
  const NamedTensors own = model.adapters().state_dict("a");
  const auto of_layer = [&](const std::string& name) { return own.at("base_model.model.model.layers.1." + name); };
  CHECK(equal(tensor_in(file, "blk.1.attn_k.weight.lora_a"), of_layer("self_attn.k_proj.lora_A.weight")));
  const Tensor interleaved = tensor({0, 4, 1, 5, 2, 6, 3, 7, 8, 12, 9, 13, 10, 14, 11, 15});
  check_close(tensor_in(file, "blk.1.attn_k.weight.lora_b") * (8.0 / 3),
              index_select(of_layer("self_attn.k_proj.lora_B.weight"), 0, interleaved) * (8 / std::sqrt(3.0)));
  check_close(tensor_in(file, "blk.1.attn_v.weight.lora_b") * (8.0 / 4),
              of_layer("self_attn.v_proj.lora_B.weight") / 2);
  CHECK(equal(tensor_in(file, "token_embd.weight.lora_a").t(),
              own.at("base_model.model.model.embed_tokens.lora_embedding_A")));

  const Tensor expected = logits_of(model);
  model.load_adapter("b", path);
  model.adapters().activate("b");
  check_close(logits_of(model), expected, 0, 1e-4);
  check_throws([&] { tiny_model("gpt2").load_adapter("a", path); }, "for the architecture \"llama\"");
  check_throws([&] { tiny_model("llama", {{"num_hidden_layers", 1}}).load_adapter("a", path); }, "has no matrix for");
  check_throws([&] { tiny_model("llama", {{"intermediate_size", 32}}).load_adapter("a", path); }, "does not fit");
}

TEST_CASE("an adapter is not written as GGUF over another file, nor if llama.cpp could not apply it") {
  const Base base;
  const std::string path = base.folder.path("adapter.gguf");
  check_throws([&] { base.fit("run", {}, {.gguf = base.file}); }, "not an adapter's GGUF file");
  check_throws([&] { base.fit("run", {}, {.gguf = base.folder.path("none/a.gguf")}); }, "no such folder");
  check_throws([&] { base.fit("run", {}, {.targets = {"lm_head"}, .gguf = path}); }, "the head is tied");
  CHECK(!std::filesystem::exists(base.folder.path("run")));
  check_throws([&] { LanguageModel::load(base.file).load_adapter("a", base.file); }, "is not an adapter");
  const LanguageModel gpt2 = tiny_model("gpt2");
  gpt2.adapters().add("a", {.target_modules = {"wpe"}});
  check_throws([&] { gpt2.save_adapter("a", path); }, "applies no adapter to this module");
}

TEST_CASE("merging into blocks keeps an update that is far smaller than their steps") {
  nn::Sequential network(nn::CompactLinear(compact(randn({40, 64}), kQ4_0)));
  nn::Adapters adapters(network);
  add_random_adapter(adapters, "a", {.target_modules = {"0"}}, 0.01);
  const Tensor before = widen(adapters.base_weight("0"));
  const std::vector<Tensor> update = adapters.parameters("a");
  adapters.merge("a");
  check_close(network.state_dict().at("0.weight") - before, matmul(update[1], update[0]), 0, 1e-6);
}

TEST_CASE("peft: a saved embedding passes for a quantized base's own only within the error of quantizing") {
  const Base base;
  const Tensor original = LanguageModel::load(base.floats).adapters().base_weight("model.embed_tokens").values;
  const auto load = [&](WeightType type, const Tensor& copy) {
    const LanguageModel model = LanguageModel::load(base.floats, {type});
    model.adapters().add("a", {.target_modules = {"embed_tokens"}});
    model.save_adapter("a", base.folder.path("adapter"));
    NamedTensors weights = model.adapters().state_dict("a");
    weights["base_model.model.model.embed_tokens.base_layer.weight"] = copy;
    safetensors::save(base.folder.path("adapter/adapter_model.safetensors"), weights);
    model.load_adapter("b", base.folder.path("adapter"));
  };
  const Tensor one_row = original.clone();
  one_row[100].mul_(1.2);
  for (const Quantization format : {kQ4_0, kQ5_1, kQ8_0}) {
    load(format, original.to(kBFloat16));
    check_throws([&] { load(format, one_row); }, "changes this weight of its base");
    check_throws([&] { load(format, original * 1.12); }, "changes this weight of its base");
  }
}

TEST_CASE("a state of blocks loads only into a layer of their format") {
  const auto layer = [](WeightType type) { return nn::CompactLinear(compact(randn({32, 256}), type)); };
  const nn::CompactLinear stored = layer(kQ4_0);
  CHECK(nn::summary(stored).find("weight [32, 256] q4_0") != std::string::npos);
  NamedTensors state = stored.state_dict();
  nn::CompactLinear other = layer(kIQ4_NL);
  REQUIRE(other.weight.values.sizes() == stored.weight.values.sizes());
  for (const bool strict : {true, false})
    check_throws([&] { other.load_state_dict(state, strict); }, "'weight' is q4_0 but the model needs iq4_nl");
  const TempDir folder;
  safetensors::save(folder.path("state"), state);
  nn::CompactLinear same = layer(kQ4_0);
  same.load_state_dict(safetensors::load(folder.path("state")).tensors);
  CHECK(equal(widen(same.weight), widen(stored.weight)));
  state.erase("weight_q4_0");
  check_throws([&] { same.load_state_dict(state, false); }, "must be blocks of q4_0");
}

}  // namespace
}  // namespace wick::test
