// Models in GGUF files. tests/fixtures/make_gguf_references.py has recorded what llama.cpp's converter writes.
#include <cstring>

#include "formats/gguf/file.h"
#include "formats/hub/digest.h"
#include "models/language/gguf_files.h"
#include "runtime/join.h"
#include "tests/models/mock_hub.h"
#include "tests/support/chat_model.h"
#include "tests/support/recorded_case.h"
#include "tests/support/spare_memory.h"
#include "wick/models/generation.h"
#include "wick/models/image_classifier.h"
#include "wick/nn/summary.h"

namespace wick::test {
namespace {

using gguf::Value;
using models::LanguageModel;

const Json& references() {
  static const Json recorded = Json::read("tests/fixtures/gguf_references.json");
  return recorded;
}

std::string write_as(const LanguageModel& model, const std::string& path, WeightType type = kFloat32) {
  models::write_gguf(model, path, {.type_of = [=](const models::GgufMatrix& /*matrix*/) { return type; }});
  return path;
}

Tensor logits_of(const LanguageModel& model) { return model.logits({{{1, 20, 3, 40, 5, 6, 7}}}).detach(); }
Tensor logits_of(const std::string& model) { return logits_of(LanguageModel::load(model)); }

// A file in pieces, to be changed and written again.
struct Pieces {
  explicit Pieces(const LanguageModel& model, WeightType type = kFloat32) {
    const gguf::File file(write_as(model, path, type));
    keys = file.metadata.values;
    for (const gguf::TensorInfo& info : file.tensors)
      tensors.emplace(info.name, std::pair(info, file.read_rows(info, 0, info.shape.numel() / info.shape.back())));
  }

  void add(const std::string& name, const Tensor& values) {
    tensors.insert_or_assign(name, std::pair(gguf::TensorInfo{name, values.dtype(), values.sizes()}, values));
  }
  std::string write(const std::string& to, const std::function<bool(const std::string&)>& takes = {}) const {
    std::vector<gguf::TensorInfo> list;
    for (const auto& [name, tensor] : tensors) {
      if (!takes || takes(name)) list.push_back(tensor.first);
    }
    gguf::write(to, {"", keys}, list, [&](const auto& info, const auto& sink) { sink(tensors.at(info.name).second); });
    return to;
  }
  LanguageModel load() const { return LanguageModel::load(write(path)); }

  TempDir folder;
  std::string path = folder.path("m.gguf");
  std::map<std::string, Value> keys;
  std::map<std::string, std::pair<gguf::TensorInfo, Tensor>> tensors;
};

// With the edits of the script.
LanguageModel as_converted(const std::string& name) {
  RecordedCase recorded(name);
  std::string config = read_file(recorded.folder.path("config.json"));
  const auto replace = [&](const std::string& from, const char* to) {
    config.replace(config.find(from), from.size(), to);
  };
  if (name == "gemma3") replace("scalar\": 96", "scalar\": 16");
  if (name == "qwen3") {
    replace("bias\": true", "bias\": false");
    std::erase_if(recorded.weights, [](const auto& entry) { return entry.first.ends_with(".bias"); });
    safetensors::save(recorded.folder.path("model.safetensors"), recorded.weights);
  }
  recorded.folder.write("config.json", config);
  return LanguageModel::load(recorded.folder.path());
}

TEST_CASE("gguf: each family is written with the keys and tensors of llama.cpp's converter") {
  for (const Json& recorded : references()["models"].fields()) {
    const std::string name(recorded.name());
    CAPTURE(name);
    const LanguageModel model = as_converted(name);
    const Pieces file(model);
    const gguf::Metadata metadata{name, file.keys};
    for (const Json& key : recorded["keys"].fields()) {
      const std::string own(key.name());
      CAPTURE(own);
      if (key.is(JsonKind::kString)) {
        CHECK(metadata.text(own) == key.text());
      } else {
        CHECK(metadata.real(own) == (key.is(JsonKind::kBoolean) ? key.boolean() : key.real()));
      }
    }
    CHECK(file.tensors.size() == recorded["sums"].fields().size());
    for (const Json& sum : recorded["sums"].fields()) {
      const Tensor values = file.tensors.at(std::string(sum.name())).second.flatten().to(kFloat64);
      const auto found = (values * cos(arange(values.numel()).to(kFloat64))).sum().item<double>();
      CHECK_MESSAGE(std::abs(found - sum.real()) < 1e-4, sum.name());
    }
    check_close(logits_of(file.path), logits_of(model), 0, kLogitError);
  }
}

TEST_CASE("gguf: each family gives Transformers' logits from a file, and from the folder that it then saves") {
  for (const std::string name : {"gpt2", "llama", "llama-untied", "llama-older-fields", "llama-dynamic", "mistral",
                                 "mistral-layer-types", "qwen2", "qwen2-older-fields", "gemma3", "gemma3-vision"}) {
    CAPTURE(name);
    const RecordedCase recorded(name);
    const TempDir out;
    const LanguageModel model =
        LanguageModel::load(write_as(LanguageModel::load(recorded.folder.path()), out.path("m.gguf")));
    recorded.check_logits(model);
    model.save(out.path("saved"));
    recorded.check_logits(LanguageModel::load(out.path("saved")));
  }
}

TEST_CASE("gguf: Llama 3's own factors come back as its fields") {
  const Json rope = Json::parse(R"({"rope_type": "llama3", "rope_theta": 5e5, "factor": 32, "low_freq_factor": 1,
                                    "high_freq_factor": 4, "original_max_position_embeddings": 8192})");
  const Pieces file(tiny_model("llama", {{"rope_parameters", rope}, {"head_dim", 64}}));
  file.load().save(file.folder.path("saved"));
  const Json saved = Json::read(file.folder.path("saved/config.json"));
  CHECK(saved["rope_scaling"]["rope_type"] == "llama3");
  CHECK(saved["rope_scaling"]["factor"].real() == 32);
  CHECK(saved["rms_norm_eps"].real() == 1e-5);
}

TEST_CASE("gguf: random blocks have the gguf package's values, bit for bit") {
  for (const Json& recorded : references()["formats"].fields()) {
    const std::string name(recorded.name());
    const WeightType type = find_weight_type(name).value();
    const Tensor blocks = round(draw(name, {40, type.bytes(512)}, 127.5, 127.5)).to(kUInt8);
    Tensor values = widen(from_blocks(blocks, type.quantization));
    values = where(isfinite(values), values, zeros_like(values));
    const std::string_view bytes(static_cast<const char*>(values.data_ptr()), values.nbytes());
    CHECK_MESSAGE(hub::digest("SHA1", bytes) == recorded.text(), name);
  }
}

TEST_CASE("gguf: blocks are read as they were written, also where heads cut across panels") {
  const LanguageModel model = tiny_model("llama", {{"hidden_size", 256}, {"head_dim", 24}, {"num_hidden_layers", 1}});
  const TempDir folder;
  for (const WeightType type : {WeightType(kBFloat16), WeightType(kQ4_0), WeightType(kQ6_K)}) {
    const auto type_of = [=](const models::GgufMatrix& matrix) { return *type.for_rows_of(matrix.shape[1]); };
    models::write_gguf(model, folder.path("m.gguf"), {.type_of = type_of});
    const std::vector<models::GgufMatrix> before = models::gguf_matrices(model);
    const auto after = models::gguf_matrices(LanguageModel::load(folder.path("m.gguf")));
    const auto widened = models::gguf_matrices(LanguageModel::load(folder.path("m.gguf"), {kFloat32}));
    REQUIRE(before.size() == 8);
    CHECK(before[0].is_head);
    for (size_t i = 0; i < before.size(); ++i) {
      const Tensor expected = widen(compact(before[i].held.values, type_of(before[i])));
      CHECK(after.at(i).held.type() == type_of(before[i]));
      CHECK(equal(widen(after.at(i).held), expected));
      CHECK(equal(widened.at(i).held.values, expected));
    }
  }
}

TEST_CASE("gguf: a quantized model is counted by its values, and its embedding keeps 8 bits") {
  const TempDir folder;
  const LanguageModel model = tiny_model("llama");
  model.save(folder.path());
  const LanguageModel small = LanguageModel::load(folder.path(), {kQ4_0});
  CHECK(models::gguf_matrices(small)[0].held.type() == kQ8_0);
  CHECK(models::gguf_matrices(small)[1].held.type() == kQ4_0);
  for (const LanguageModel& each : {model, small})
    CHECK(nn::summary(each.network()).find("26,816 parameters") != std::string::npos);
  CHECK(nn::summary(small.network()).find("weight [64, 32] q4_0") != std::string::npos);
}

TEST_CASE("gguf: the tokenizer, the template and the names pass through, also a tokenizer that wick cannot run") {
  const LanguageModel model = chat_model(48);
  Pieces file(model, kQ8_0);
  const LanguageModel read = file.load();
  CHECK(read.tokenizer().encode("a é") == model.tokenizer().encode("a é"));
  const std::vector<data::ChatMessage> messages = {{"user", "a"}};
  CHECK(read.chat_template().render(messages) == model.chat_template().render(messages));
  CHECK(read.config().eos == model.config().eos);

  file.keys["general.license"] = Value::text("mit");
  file.keys["tokenizer.ggml.model"] = Value::text("rwkv");
  const LanguageModel bare = file.load();
  check_throws([&] { bare.tokenizer(); }, "rwkv");
  CHECK(equal(logits_of(bare), logits_of(read)));
  models::write_gguf(bare, file.folder.path("again.gguf"));
  CHECK(read_file(file.folder.path("again.gguf")).size() == read_file(file.path).size());
  check_throws([&] { models::write_gguf(bare, file.path); }, "where the model was read from");

  file.keys["tokenizer.ggml.tokens"] = Value::count(3);
  CHECK_FALSE(file.load().has_tokenizer());
  CHECK(file.load().config().eos == model.config().eos);
}

TEST_CASE("gguf: what other writers leave out, repeat or join is taken") {
  const LanguageModel model = tiny_model("llama", {{"attention_bias", true}});
  Pieces file(model);
  file.add("output.weight", file.tensors.at("token_embd.weight").second);
  file.keys["llama.attention.head_count_kv"] = Value::integers({2, 2});
  file.keys["llama.expert_count"] = Value::count(0);
  file.keys["llama.attention.sliding_window"] = Value::count(2);
  file.keys["general.alignment"] = Value::count(128);
  for (const char* key : {"llama.attention.key_length", "llama.rope.freq_base", "llama.vocab_size"})
    file.keys.erase(key);
  std::vector<Tensor> parts;
  for (const char* part : {"q", "k", "v"})
    parts.push_back(file.tensors.extract(concat("blk.1.attn_", part, ".weight")).mapped().second);
  file.add("blk.1.attn_qkv.weight", cat(parts));
  file.tensors.erase("blk.0.attn_output.bias");
  model.network().state_dict().at("model.layers.0.self_attn.o_proj.bias").zero_();
  CHECK(equal(logits_of(file.load()), logits_of(model)));
  CHECK(file.load().network().parameters().size() == model.network().parameters().size());

  file.tensors.at("output.weight").second = file.tensors.at("output.weight").second.clone();
  file.tensors.at("output.weight").second[256].add_(1);
  CHECK(file.load().network().parameters().size() == model.network().parameters().size() + 1);
}

TEST_CASE("gguf: Ollama's files of Gemma 3 give the results of llama.cpp's") {
  Pieces file(tiny_model("gemma3_text", {{"num_hidden_layers", 2}, {"sliding_window_pattern", 2}}));
  std::map<std::string, Value>& keys = file.keys;
  keys["gemma3.attention.layer_norm_rms_epsilon"] = Value::real(1e-6);
  keys["gemma3.rope.freq_base"] = Value::real(1e6);
  keys["gemma3.rope.freq_base_swa"] = Value::real(1e4);
  const Tensor small = logits_of(file.load());
  keys["gemma3.rope.scaling.factor"] = Value::real(8);
  const Tensor large = logits_of(file.load());
  REQUIRE_FALSE(equal(small, large));
  std::erase_if(keys, [](const auto& key) { return key.first.starts_with("gemma3.rope."); });

  SUBCASE("of text alone") {
    keys["gemma3.rope.global.freq_base"] = Value::real(1e6);
    keys["gemma3.rope.local.freq_base"] = Value::real(1e4);
    keys["gemma3.final_logit_softcapping"] = Value::real(30);
    CHECK(equal(logits_of(file.load()), small));
  }
  SUBCASE("with a vision tower") {
    std::erase_if(keys, [](const auto& key) { return key.first.starts_with("tokenizer."); });
    keys.erase("gemma3.attention.layer_norm_rms_epsilon");
    keys["gemma3.vision.block_count"] = Value::count(1);
    for (const char* name : {"v.blk.0.attn_q.weight", "mm.mm_input_projection.weight"}) file.add(name, ones({2, 2}));
    const int64_t rows = large.size(1);
    std::vector<std::string> tokens = {"<unk>", "<bos>", "<eos>", "a"};
    while (std::ssize(tokens) <= rows) tokens.push_back(concat('t', tokens.size()));
    keys["tokenizer.ggml.model"] = Value::text("llama");
    keys["tokenizer.ggml.tokens"] = Value::texts(tokens);
    keys["tokenizer.ggml.scores"] = Value::reals(std::vector<float>(rows + 1));
    const LanguageModel read = LanguageModel::load(write_as(file.load(), file.folder.path("again.gguf")));
    CHECK(equal(logits_of(file.load()), large));
    CHECK(read.tokenizer().encode("a") == std::vector<int64_t>{1, 3});
    CHECK(read.tokenizer().size() == rows);
    CHECK(read.tokenizer().find(tokens[rows - 1]) == rows - 1);
  }
}

TEST_CASE("gguf: what wick lacks, a file of another kind and sizes that lie are refused by name") {
  const std::tuple<std::string, Value, std::string> refused[] = {
      {"general.architecture", Value::text("mamba"), "\"mamba\" is not among"},
      {"general.architecture", Value::text("clip"), "mmproj"},
      {"general.type", Value::text("adapter"), "LoRA adapter"},
      {"general.type", Value::text("imatrix"), "imatrix"},
      {"llama.attention.causal", Value::flag(false), "encoder"},
      {"llama.expert_count", Value::count(8), "expert_count"},
      {"llama.attn_logit_softcapping", Value::real(50), "attn_logit_softcapping"},
      {"llama.final_logit_softcapping", Value::real(30), "final_logit_softcapping"},
      {"llama.rope.dimension_count", Value::count(4), "dimension_count"},
      {"llama.rope.scaling.type", Value::text("longrope"), "longrope"},
      {"llama.rope.freq_base", Value::real(NAN), "freq_base"},
      {"llama.attention.value_length", Value::count(4), "value_length"},
      {"llama.feed_forward_length", Value::integers({64, 32}), "differs between layers"},
      {"llama.feed_forward_length", Value::count(1 << 24), "blk.0.ffn_gate.weight"},
      {"llama.embedding_length", Value::count(1 << 24), "but the metadata needs"},
      {"llama.attention.key_length", Value::count(1 << 24), "but the metadata needs"},
      {"llama.context_length", Value::count(0), "context_length"},
      {"llama.block_count", Value::count(1 << 24), "block_count"},
      {"llama.block_count", Value::count(3), "\"blk.2.attn_norm.weight\" is missing"},
      {"llama.block_count", Value::count(1), "no use for the tensor \"blk.1."},
      {"llama.block_count", Value::text("2"), "must hold numbers"},
      {"split.count", Value::count(2), "-00001-of-00002.gguf"}};
  Pieces file(tiny_model("llama"), kQ4_0);
  const auto keys = file.keys;
  const SpareMemory limit(4 << 20);
  for (const auto& [key, value, message] : refused) {
    file.keys[key] = value;
    check_throws([&] { file.load(); }, message);
    file.keys = keys;
  }
  file.add("rope_freqs.weight", zeros(4));
  check_throws([&] { file.load(); }, "rope_freqs.weight");
  file.tensors.clear();
  check_throws([&] { file.load(); }, "no tensors");
}

TEST_CASE("gguf: a file that is cut short, or whose list of tensors lies, is refused") {
  const Pieces file(tiny_model("llama"), kQ4_0);
  const std::string whole = read_file(file.path);
  const SpareMemory limit(4 << 20);
  for (size_t size = 4; size < whole.size(); size += size / 2)
    check_throws([&] { LanguageModel::load(file.folder.write("m.gguf", whole.substr(0, size))); }, "cut short");
  check_throws([&] { LanguageModel::load(file.folder.write("m.gguf", whole.substr(0, whole.size() - 1))); },
               "cut short");
  check_throws([&] { LanguageModel::load(file.folder.write("m.gguf", "version https://")); }, "not a GGUF file");

  const size_t rank = whole.find("blk.0.attn_q.weight") + 19;  // then two sizes, the type and the offset
  const std::tuple<size_t, size_t, uint64_t, std::string> lies[] = {{4, 4, 1, "version 1"},
                                                                    {4, 4, 3 << 24, "big-endian"},
                                                                    {8, 8, 1ULL << 60, "tensors"},
                                                                    {24, 8, 1ULL << 40, "cut short"},
                                                                    {rank, 4, 9, "9 dimensions"},
                                                                    {rank + 4, 8, 33, "not whole blocks"},
                                                                    {rank + 12, 8, 1ULL << 62, "larger than the file"},
                                                                    {rank + 12, 8, 64, "within another tensor"},
                                                                    {rank + 20, 4, 11, "Q3_K"},
                                                                    {rank + 20, 4, 999, "number 999"},
                                                                    {rank + 24, 8, ~0ULL, "goes past its end"},
                                                                    {rank + 24, 8, 1, "not aligned"}};
  for (const auto& [at, size, value, message] : lies) {
    std::string bytes = whole;
    std::memcpy(&bytes[at], &value, size);
    check_throws([&] { LanguageModel::load(file.folder.write("m.gguf", bytes)); }, message);
  }
}

TEST_CASE("gguf: a model that a file cannot express is refused, and what llama.cpp will ignore is said") {
  const TempDir folder;
  const auto write = [&](const LanguageModel& model) { write_as(model, folder.path("m.gguf")); };
  check_throws([&] { write(tiny_model("llama", {{"hidden_act", "relu"}})); }, "relu");
  check_throws([&] { write(tiny_model("gpt2", {{"activation_function", "gelu"}})); }, "gelu");
  check_throws([&] { write(tiny_model("qwen3", {{"attention_bias", true}})); }, "proj.bias");
  check_throws([&] { write(tiny_model("qwen2", {{"head_dim", 16}})); }, "head_dim");
  check_throws([&] { write_as(tiny_model("llama"), folder.path("m.gguf"), kQ4_K); }, "not whole blocks");
  const LanguageModel model = tiny_model("mistral", {{"sliding_window", 5}});
  model.adapters().add("a", {.target_modules = {"q_proj"}});
  check_throws([&] { write(model); }, "adapters");
  CHECK(folder.names().empty());

  model.adapters().merge("a");
  std::string notes;
  models::write_gguf(model, folder.path("m.gguf"), {.on_note = [&](const std::string& note) { notes += note; }});
  CHECK(notes.find("sliding window") != std::string::npos);
}

TEST_CASE("gguf: a file opens under any name, alone in a folder, in parts, and as an adapter's base") {
  const LanguageModel model = tiny_model("llama");
  const Tensor expected = logits_of(model);
  Pieces file(model);
  const TempDir folder;
  tiny_model("gpt2").save(folder.path());
  const std::string odd = file.write(folder.path("my model@2.bin"));
  CHECK(equal(logits_of(odd), expected));
  check_throws([&] { models::ImageClassifier::load(odd); }, "this is a GGUF file");
  check_throws([&] { LanguageModel::load(folder.path("absent.gguf")); }, "no such file");

  const LanguageModel tuned = LanguageModel::load(odd);
  tuned.adapters().add("a", {.target_modules = {"q_proj"}});
  for (const Tensor& matrix : tuned.adapters().parameters("a")) matrix.detach().normal_();
  tuned.save_adapter("a", folder.path("adapter"));
  CHECK(equal(logits_of(folder.path("adapter")), logits_of(tuned)));

  file.folder.write("mmproj-m.gguf", "GGUF");
  CHECK(equal(logits_of(file.folder.path()), expected));
  file.keys["split.count"] = Value::count(2);
  const std::string first =
      file.write(file.folder.path("s-00001-of-00002.gguf"), [](const auto& name) { return name < "blk.1"; });
  check_throws([&] { logits_of(first); }, "s-00002-of-00002.gguf");
  file.keys = {{"split.count", Value::count(2)}, {"split.no", Value::count(1)}};
  const std::string second =
      file.write(file.folder.path("s-00002-of-00002.gguf"), [](const auto& name) { return name >= "blk.1"; });
  CHECK(equal(logits_of(first), expected));
  check_throws([&] { logits_of(second); }, "name the first");
  check_throws([&] { logits_of(file.folder.path()); }, R"(2 GGUF files: "m.gguf", "s-00001-of-00002.gguf")");
}

TEST_CASE("gguf: the Hub gives a file that is named, or a repository's only one") {
  MockHub hub;
  const LanguageModel model = tiny_model("llama");
  write_as(model, hub.published("org/net") + "/a.gguf");
  write_as(model, hub.published("org/net", "v2") + "/a.gguf");
  std::filesystem::create_directories(hub.home.path("published/api/models/org/net/revision"));
  const auto list = [&](const char* more) {
    hub.home.write("published/api/models/org/net/revision/main",
                   concat(R"({"siblings": [{"rfilename": "README.md"}, {"rfilename": "a.gguf"})", more, "]}"));
  };
  list(R"(, {"rfilename": "b.gguf"})");
  check_throws([&] { LanguageModel::load("org/net"); }, R"("a.gguf", "b.gguf")");
  check_throws([&] { LanguageModel::load("org/net/b.gguf"); }, "b.gguf");
  list("");
  for (const char* name : {"org/net", "org/net/a.gguf", "hf://org/net/a.gguf@v2"}) {
    const LanguageModel read = LanguageModel::load(name);
    read.adapters().add("a", {.target_modules = {"q_proj"}});
    read.save_adapter("a", hub.home.path("adapter"));
    CHECK(Json::read(hub.home.path("adapter/adapter_config.json"))["base_model_name_or_path"] == "org/net/a.gguf");
    check_close(logits_of(hub.home.path("adapter")), logits_of(model));
  }
  hub.set("HF_HUB_OFFLINE", "1");
  for (const char* name : {"org/net", "org/net/a.gguf"}) CHECK(equal(logits_of(name), logits_of(model)));
}

}  // namespace
}  // namespace wick::test
