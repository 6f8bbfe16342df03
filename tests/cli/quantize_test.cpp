// Quantizing a language model, through the library and the command. tests/interop/quantize_test.py has real ones.
#include "wick/models/quantize.h"

#include <csignal>

#include "tests/cli/command.h"
#include "tests/support/check.h"
#include "tests/support/thread_count.h"
#include "tests/support/tiny_language_model.h"

namespace wick::test {
namespace {

using models::LanguageModel;

// Random letters, of few kinds.
std::string letters(int64_t count, uint64_t seed) {
  manual_seed(seed);
  std::string text;
  for (const int64_t letter : randint('a', 'm', Shape(count)).to_vector<int64_t>()) text += static_cast<char>(letter);
  return text;
}

data::TokenSequences tokens_of(const LanguageModel& model, const std::string& text) {
  const TempDir folder;
  return model.tokenize(data::read_documents(folder.write("text.txt", text)));
}

TEST_CASE("quantize: the divergence is that of the whole logits") {
  const LanguageModel source = tiny_model("llama");
  const LanguageModel other = tiny_model("llama", {{"rope_theta", 3}});
  data::TokenSequences text;
  text.push_back({bytes_of(letters(40, 1)), 5});
  const models::Divergence found = models::divergence(source, other, text);
  const auto logs = [&](const LanguageModel& model) {
    return log_softmax(model.logits({{text[0].tokens}}).slice(0, 4, 39), 1);
  };
  const Tensor p = logs(source);
  const Tensor q = logs(other);
  CHECK(found.kl == doctest::Approx(sum(exp(p) * (p - q)).item<double>() / 35));
  CHECK(found.agreement == doctest::Approx(sum(argmax(p, 1) == argmax(q, 1)).item<double>() / 35));
  CHECK(found.source.loss == doctest::Approx(source.evaluate(text).loss));
  CHECK(found.other.loss == doctest::Approx(other.evaluate(text).loss));
  CHECK(found.other.tokens == 35);
  check_throws([&] { models::divergence(source, tiny_model("llama", {{"vocab_size", 300}}), text); }, "257 and 300");
}

TEST_CASE("quantize: calibration loses less on other text, and a poor text does no harm") {
  for (const std::string type : {"gpt2", "llama", "gemma3_text"}) {
    INFO(type);
    const TempDir folder;
    const std::string path = folder.path("m.gguf");
    const LanguageModel model = tiny_model(type, {{"tie_word_embeddings", type == "gpt2"}});
    const data::TokenSequences held_out = tokens_of(model, letters(200, 1));
    const auto lost = [&](const std::string& text) {
      models::quantize(
          model, path,
          {.weights = "q4_0", .calibration = text.empty() ? data::TokenSequences() : tokens_of(model, text)});
      return models::divergence(model, LanguageModel::load(path), held_out).kl;
    };
    const double plain = lost("");
    CHECK(lost(std::string(100, 'z')) < 1.3 * plain);  // two roundings of so few weights differ by that much
    CHECK(lost("no") < 1.3 * plain);
    CHECK(lost(letters(400, 2)) < 2 * plain / 3);
  }
}

TEST_CASE("quantize: the file does not depend on the threads, and stopping leaves no trace") {
  const TempDir folder;
  const LanguageModel model = tiny_model("llama");
  const Tensor before = model.logits({{{1, 2, 3}}});
  models::QuantizeOptions options{"Q4_1", tokens_of(model, letters(500, 1)), 100};
  int ticks = 0;
  options.on_progress = [&](double done) {
    if (done > 0 && ++ticks == 9) throw Error("stop");
  };
  check_throws([&] { models::quantize(model, folder.path("m.gguf"), options); }, "stop");
  CHECK(folder.names().empty());
  CHECK(equal(model.logits({{{1, 2, 3}}}), before));
  const auto on_threads = [&](int count) {
    const ThreadCount threads(count);
    CHECK(models::quantize(model, folder.path("m.gguf"), options).calibration_tokens == 100);
    return read_file(folder.path("m.gguf"));
  };
  CHECK((on_threads(1) == on_threads(3)));
  check_throws([&] { models::quantize(model, folder.path("m.gguf"), {"q3_k"}); }, "q4_k_m");
}

TEST_CASE("quantize: matrices get the types of llama.cpp's mixes") {
  const TempDir folder;
  const auto types = [&](const LanguageModel& model, const char* weights) {
    return models::quantize(model, folder.path("m.gguf"), {weights}).matrices;
  };
  using Counts = std::map<std::string, int64_t>;
  const LanguageModel narrow = tiny_model("llama", {{"num_hidden_layers", 8}});
  CHECK(types(narrow, "q4_0") == Counts{{"q4_0", 56}, {"q8_0", 1}});
  CHECK(types(narrow, "q4_k_m") == Counts{{"q5_0", 48}, {"q8_0", 9}});
  CHECK(types(narrow, "q4_k_s") == Counts{{"q5_0", 51}, {"q5_1", 5}, {"q8_0", 1}});
  CHECK(types(narrow, "iq4_nl") == Counts{{"iq4_nl", 55}, {"q5_1", 1}, {"q8_0", 1}});
  const LanguageModel wide = tiny_model(
      "llama",
      {{"num_hidden_layers", 1}, {"hidden_size", 256}, {"intermediate_size", 8}, {"tie_word_embeddings", false}});
  CHECK(types(wide, "q5_k_s") == Counts{{"q5_k", 6}, {"q5_1", 1}, {"q6_k", 1}, {"float16", 1}});
}

TEST_CASE("wick quantize reports on the file that it has written") {
  const TempDir folder;
  const std::string base = folder.path("base");
  const std::string out = folder.path("m.gguf");
  tiny_model("llama").save(base);
  const std::string seen = folder.write("seen.txt", letters(200, 1));
  const std::string unseen = folder.write("unseen.txt", letters(100, 2));
  const Words command = {"quantize", base, "--weights", "Q4_0", "--out", out, "--calibrate", seen};
  const Outcome report = run(command + Words{"--data", unseen, "--json"});
  check_outcome(report, 0, "calibrating");
  CHECK(report.number("bytes") == std::filesystem::file_size(out));
  CHECK(report.number("calibration_tokens") == 199);
  CHECK(report.number("kl_divergence") > 0);
  CHECK(contains(report.output, R"("held_out":true)"));
  for (const auto& [name, model] : {std::pair("perplexity", out), {"source_perplexity", base}})
    CHECK(report.number(name) ==
          doctest::Approx(run({"eval", model, "--data", unseen, "--json"}).number("perplexity")));
  const Outcome again = run(command + Words{"--data", folder.write("part.txt", letters(60, 1)), "--overwrite"});
  check_outcome(again, 0, "also in the text of --calibrate");
  CHECK(contains(again.output, "not held out"));
  check_outcome(run({"quantize", out, "--weights", "int8", "--out", folder.path("n.gguf")}), 0, "quantized already");
}

TEST_CASE("wick quantize merges an adapter before it rounds") {
  const TempDir folder;
  models::quantize(tiny_model("llama"), folder.path("base.gguf"));
  const LanguageModel model = LanguageModel::load(folder.path("base.gguf"));
  model.adapters().add("own", {.target_modules = {"v_proj"}});
  for (const Tensor& matrix : model.adapters().parameters("own")) matrix.detach().normal_(0, 0.1);
  model.save_adapter("own", folder.path("adapter"));
  const Words command = {"quantize", folder.path("adapter"), "--weights", "f32", "--overwrite", "--out"};
  check_outcome(run(command + Words{folder.path("base.gguf")}), 1, "inputs");
  check_outcome(run(command + Words{folder.path("m.gguf")}), 0);
  check_close(LanguageModel::load(folder.path("m.gguf")).logits({{{1, 2, 3}}}),
              LanguageModel::load(folder.path("adapter"), {kFloat32}).logits({{{1, 2, 3}}}), 1e-4, 1e-4);
  check_outcome(run({"quantize", folder.path("adapter"), "--weights", "q4_k_m", "--out", folder.path("n.gguf")}), 0,
                "can undo much of the adapter");
}

TEST_CASE("a GGUF file with a type that wick lacks is listed and tokenizes, but does not run") {
  const TempDir folder;
  const std::string path = folder.path("m.gguf");
  models::quantize(tiny_model("llama"), path, {"q4_0"});
  const double size = run({"inspect", path, "--json"}).number("bytes");
  std::string bytes = read_file(path);
  bytes[bytes.find("blk.0.attn_q.weight") + 19 + 4 + 16] = 11;  // after the name, the rank and two sizes
  write_file(path, bytes);
  const Outcome listed = run({"inspect", path, "--json"});
  CHECK(contains(listed.output, R"("dtype":"Q3_K")"));
  CHECK(listed.number("bytes") == size);
  check_outcome(run({"tokenize", path}, {.input = "a"}), 0);
  check_outcome(run({"generate", path, "--prompt", "a"}), 1, "has the type Q3_K");
}

TEST_CASE("a folder's GGUF model is the base of the adapter beside it, and an adapter's file is no model") {
  const TempDir elsewhere;
  const TempDir folder;
  const std::string own = folder.path("own.gguf");
  models::quantize(tiny_model("llama"), elsewhere.path("named.gguf"));
  models::quantize(tiny_model("llama", {{"rope_theta", 3}}), own);
  const LanguageModel named = LanguageModel::load(elsewhere.path("named.gguf"));
  named.adapters().add("a", {.target_modules = {"v_proj"}});
  for (const Tensor& matrix : named.adapters().parameters("a")) matrix.detach().normal_(0, 0.1);
  const auto same = [](const LanguageModel& a, const LanguageModel& b) {
    return equal(a.logits({{{1, 2, 3}}}), b.logits({{{1, 2, 3}}}));
  };
  const LanguageModel expected = LanguageModel::load(own);
  named.save_adapter("a", folder.path("a.gguf"));
  CHECK(same(LanguageModel::load(folder.path()), expected));
  named.save_adapter("a", folder.path());
  CHECK(same(LanguageModel::load(folder.path(), {.own_adapter = false}), expected));
  expected.load_adapter("a", folder.path());
  CHECK(same(LanguageModel::load(folder.path()), expected));
  check_outcome(run({"quantize", folder.path(), "--weights", "f16", "--out", folder.path("merged.gguf")}), 1,
                "a second time");

  std::filesystem::copy(own, folder.path("other.gguf"));
  check_throws([&] { LanguageModel::load(folder.path()); }, "one of its 2 GGUF files");
  std::filesystem::copy(elsewhere.path("named.gguf"), folder.path());
  CHECK(same(LanguageModel::load(folder.path()), named));
}

TEST_CASE("what is no GGUF model, or not yet, is refused as what it is") {
  const TempDir folder;
  const auto refused = [&](const std::string& model, const char* why) {
    check_throws([&] { LanguageModel::load(model); }, why);
  };
  for (const char* name : {"m.gguf", "blob"}) {
    refused(folder.write(name, ""), "it is empty");
    refused(folder.write(name, "\n<!DOCTYPE html>"), "web page");
    refused(folder.write(name, "version https://"), "Git LFS pointer");
    refused(folder.write(name, std::string(99, '\0')), "unfinished download");
  }
  refused("owner/name:Q4_K_M", "owner/name/FILE.gguf");
  refused("https://example.com/owner/name/resolve/main/m.gguf?download=true", "OWNER/NAME/FILE.gguf");

  const std::string path = folder.path("m.gguf");
  const LanguageModel model = tiny_model("llama", {{"tie_word_embeddings", false}});
  for (const char* zeroed : {"lm_head.weight", "model.layers.1.input_layernorm.weight"}) {
    const Tensor values = model.network().state_dict().at(zeroed).zero_();
    models::quantize(model, path);
    CHECK_NOTHROW(LanguageModel::load(path));
    values.fill_(1);
  }
  std::string bytes = read_file(path);
  std::fill(bytes.begin() + std::ssize(bytes) / 2, bytes.end(), '\0');
  refused(folder.write("m.gguf", bytes), "unfinished download");
}

TEST_CASE("the commands say what to do about a mix, a memory limit and a short calibration text") {
  const TempDir folder;
  const std::string path = folder.path("m.gguf");
  models::quantize(tiny_model("llama"), path, {"f32"});
  const Words generate = {"generate", path, "--prompt", "a", "--memory-limit", "20K"};
  check_outcome(run(generate + Words{"--weights", "Q4_K_M"}), 2, "`wick quantize`");
  check_outcome(run(generate), 1, "weights take about 104.8 KiB");  // 26,656 in matrices and 160 in norms
  check_outcome(run(generate + Words{"--weights", "f16"}), 1, "weights take about 52.7 KiB");
  const Words quantize = {
      "quantize", path, "--out", folder.path("n.gguf"), "--overwrite", "--calibrate", folder.write("text.txt", "abcd"),
      "--weights"};
  check_outcome(run(quantize + Words{"q4_0"}), 0, "only 3 tokens");
  const Outcome floats = run(quantize + Words{"f16"});
  check_outcome(floats, 0, "nothing to calibrate");
  CHECK_FALSE(contains(floats.errors, "calibrating"));
}

TEST_CASE("wick quantize destroys nothing") {
  const TempDir folder;
  const std::string base = folder.path("base");
  tiny_model("gpt2").save(base);
  const std::string old = folder.write("old.gguf", "old");
  const std::string text = folder.write("text.txt", letters(50000, 1));
  const Words command = {"quantize", base, "--weights", "q5_0", "--out"};
  const Words replace = command + Words{old, "--overwrite"};
  check_outcome(run(command + Words{old}), 1, "--overwrite");
  check_outcome(run(command + Words{base}), 1, "directory");
  check_outcome(run(command + Words{folder.path("no/m.gguf")}), 1, "cannot write");
  check_outcome(run(command + Words{base + "/../base/model.safetensors", "--overwrite"}), 1, "inputs");
  check_outcome(run(command + Words{text, "--overwrite", "--calibrate", text}), 1, "inputs");
  check_outcome(run(replace + Words{"--data", folder.path("missing.txt")}), 1, "missing.txt");
  check_outcome(run(replace + Words{"--calibrate", "-"}, {.input = "a"}), 1);
  check_outcome(run(replace + Words{"--weights", "q2_k"}), 2, "q4_k_m");
  check_outcome(run(replace + Words{"--memory-limit", "1K"}), 1, "memory");
  check_outcome(run(replace, {.file_size_limit = 4000}), 1, "old.gguf");
  Command running(replace + Words{"--calibrate", text, "--calibration-tokens", "50000", "--kernels", "reference"});
  running.await("calibrating");
  running.send(SIGINT);
  check_outcome(running.wait(), 1, "interrupted");
  CHECK(read_file(old) == "old");
  CHECK(folder.names() == Words{"base", "old.gguf", "text.txt"});
}

}  // namespace
}  // namespace wick::test
