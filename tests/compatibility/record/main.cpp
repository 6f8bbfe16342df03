// Saves what this version of wick stores, and what it computes from that, for later versions to be checked against.
#include <filesystem>
#include <iostream>

#include "tests/compatibility/probes.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/peft.h"
#include "wick/safetensors.h"

namespace wick::test {
namespace {

using namespace std::string_literals;
namespace fs = std::filesystem;

void write_data(const std::string& folder) {
  fs::create_directories(folder);
  write_file(folder + "/words.tsv", "walk\twalked\tV;PST\nwalk\twalks\tV;3;SG\nsing\tsang\tV;PST\ncafé\tcafés\tN;PL\n");
  std::string text;
  for (int i = 0; i < 12; ++i) text += "Lamp " + std::to_string(i) + " has a wick.\n";
  write_file(folder + "/text.txt", text);

  std::string images = "\0\0\x08\x03\0\0\0\x14\0\0\0\x04\0\0\0\x04"s;  // 20 of 4 x 4
  std::string labels = "\0\0\x08\x01\0\0\0\x14"s;
  for (int i = 0; i < 20; ++i) {
    labels += static_cast<char>(i % 2);
    for (int pixel = 0; pixel < 16; ++pixel) images += static_cast<char>(i + 100 * ((pixel + i) % 2));
  }
  write_file(folder + "/images.idx", images);
  write_file(folder + "/labels.idx", labels);
}

// So that no weight or statistic has its default, and few different values keep the files small in git.
void scramble(nn::Module& network) {
  for (const auto& [name, values] : network.state_dict(false)) {
    if (values.is_floating_point()) values.add_(0.05 * randn_like(values)).copy_(round(values * 16) / 16);
  }
  network.eval();
}

void write_models(const std::string& release, NamedTensors& expected) {
  models::Inflector inflector(
      data::build_vocabularies(data::read_corpus(release + "/data/words.tsv")),
      {.embed_dim = 8, .num_heads = 2, .dim_feedforward = 12, .encoder_layers = 1, .decoder_layers = 2});
  scramble(inflector.network());
  inflector.save(release + "/inflector");
  expected["inflector"] = probe(inflector, release);

  models::ImageClassifier classifier({.num_classes = 3,
                                      .classes = {"lamp", "wick", "flame"},
                                      .transform = {.channels = 1,
                                                    .height = 2,
                                                    .width = 3,
                                                    .crop_pct = 0.8,
                                                    .crop_mode = data::CropMode::kSquash,
                                                    .interpolation = data::Interpolation::kBicubic,
                                                    .mean = {0.3},
                                                    .std = {0.2}}});
  scramble(classifier.network());
  classifier.save(release + "/classifier");
  expected["classifier"] = probe(classifier);

  const models::LanguageModel base = tiny_model("gpt2", {{"hidden_size", 8}, {"n_inner", 8}});
  base.save(release + "/base");
  expected["base"] = probe(base);
}

void write_runs(const std::string& release, NamedTensors& expected) {
  const train::LoraOptions lora = {.rank = 2, .dropout = 0.1, .window = 16};
  const auto run_to = [&](int64_t step, const std::string& out, DType precision) {
    return run_lora(release,
                    {.out = out,
                     .recipe = {.epochs = 2, .max_steps = step, .lr = 0.05, .precision = precision, .seed = 3},
                     .report = false},
                    lora);
  };
  const TempDir unbroken;
  run_to(3, release + "/adapter", kFloat32);
  run_to(100, unbroken.path("fp32"), kFloat32);
  for (const auto& [name, values] : safetensors::load(unbroken.path("fp32/checkpoint.safetensors")).tensors) {
    if (name.starts_with("model.")) expected["resumed." + name] = values;
  }
  const models::LanguageModel base = models::LanguageModel::load(release + "/base");
  models::load_adapter(base.adapters(), "stored", release + "/adapter");
  expected["adapter"] = probe(base);

  const train::Progress scaled = run_to(3, release + "/adapter_fp16", kFloat16);
  expected["adapter_fp16"] = tensor({scaled.loss_scale, static_cast<double>(scaled.skipped_steps)});

  // An adapter names its base by a full path, which would mean nothing on another machine.
  for (const char* run : {"/adapter", "/adapter_fp16"}) {
    const std::string path = release + run + "/adapter_config.json";
    const std::string prefix = fs::canonical(release).string() + "/";
    std::string config = read_file(path);
    write_file(path, config.erase(config.find(prefix), prefix.size()));
  }

  for (const auto& [name, run] : kLargeRuns) {
    run(release, {.out = unbroken.path() + name, .recipe = {.max_steps = 1, .batch_size = 4}});
    fs::create_directory(release + name);
    fs::copy(unbroken.path() + name + "/checkpoint.json", release + name);
  }
}

}  // namespace
}  // namespace wick::test

int main(int argc, char** argv) try {
  if (argc != 2) throw wick::Error("usage: record-compatibility FOLDER");
  const std::string release = argv[1];
  if (std::filesystem::exists(release + "/expected.safetensors")) throw wick::Error(release + " is recorded already");
  wick::NamedTensors expected;
  wick::test::write_data(release + "/data");
  wick::test::write_models(release, expected);
  wick::test::write_runs(release, expected);
  wick::safetensors::save(release + "/expected.safetensors", expected);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
