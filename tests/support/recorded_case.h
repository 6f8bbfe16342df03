// The small models that tests/fixtures/make_references.py has recorded, with their weights drawn again.
#pragma once

#include <filesystem>
#include <sstream>

#include "tests/support/check.h"
#include "tests/support/temp_dir.h"
#include "wick/models/language_model.h"
#include "wick/wick.h"

namespace wick::test {

// The results are float64's, and their largest values are from 2 to 20.
inline constexpr double kLogitError = 2e-5;

// The same values as draw() in the script gives.
inline Tensor draw(const std::string& name, const Shape& shape, double centre, double spread) {
  uint64_t state = 0xCBF29CE484222325;
  for (const char byte : name) state = (state ^ static_cast<unsigned char>(byte)) * 0x100000001B3;
  const Tensor drawn = empty(shape);
  for (float *value = drawn.data_ptr<float>(), *end = value + drawn.numel(); value != end; ++value) {
    uint64_t x = state += 0x9E3779B97F4A7C15;
    x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9;
    x = (x ^ (x >> 27)) * 0x94D049BB133111EB;
    *value = static_cast<float>(centre + spread * (static_cast<double>(x >> 40) / 0x1p23 - 1));
  }
  return drawn;
}

// A recorded case, as the folder that its library loaded.
struct RecordedCase {
  explicit RecordedCase(const std::string& name) {
    const std::string recorded = "tests/fixtures/references/" + name + "/";
    std::istringstream lines(read_file(recorded + "weights.txt"));
    for (std::string line; std::getline(lines, line);) {
      std::istringstream words(line);
      std::string weight;
      double centre = 0;
      double spread = 0;
      words >> weight >> centre >> spread;
      Shape shape;
      for (int64_t size = 0; words >> size;) shape.push_back(size);
      weights[weight] = draw(weight, shape, centre, spread).to(weight.ends_with("_tracked") ? kInt64 : kFloat32);
    }
    const std::string prefix = name.starts_with("lora") ? "adapter_" : "";
    std::filesystem::copy(recorded + prefix + "config.json", folder.path());
    safetensors::save(folder.path(prefix + "model.safetensors"), weights);
    expected = safetensors::load(recorded + "results.safetensors").tensors;
  }

  std::vector<int64_t> tokens(int64_t row) const { return expected.at("tokens")[row].to_vector<int64_t>(); }
  Tensor logits(const models::LanguageModel& model) const {
    return model.logits({{tokens(0), tokens(1)}}).detach().view(expected.at("logits").sizes());
  }
  Tensor loss(const models::LanguageModel& model) const { return model.loss({{tokens(0)}, {tokens(1)}}); }
  void check_logits(const models::LanguageModel& model) const {
    check_close(logits(model), expected.at("logits"), 0, kLogitError);
  }
  // A prompt of `first` tokens, and then `step` at a time.
  void check_cached_logits(const models::LanguageModel& model, int64_t first, int64_t step) const {
    const NoGradGuard no_grad;
    const Tensor all = expected.at("tokens")[1];
    models::SequenceCache cache;
    for (int64_t begin = 0, end = first; begin < all.numel(); begin = end, end += step) {
      check_close(model.logits({.sequences = {all.slice(0, begin, end).to_vector<int64_t>()}, .caches = {&cache}}),
                  expected.at("logits")[1].slice(0, begin, end), 0, kLogitError);
    }
  }
  bool is_missed_by(const models::LanguageModel& model) const {
    return !mismatch(logits(model), expected.at("logits"), 0, kLogitError).empty();
  }

  TempDir folder;
  NamedTensors weights;
  NamedTensors expected;
};

}  // namespace wick::test
