// Gives Python's tests what wick makes of an image, a data set, a list of labels or a model's id.
#include <cstdio>
#include <string>
#include <vector>

#include "wick/data.h"
#include "wick/models/hub.h"
#include "wick/safetensors.h"

namespace wick {
namespace {

using Words = std::vector<std::string>;

constexpr const char* kUsage = R"(usage: data-tool decode IMAGE OUT
       data-tool preprocess IMAGE OUT CHANNELS HEIGHT WIDTH CROP_PCT center|squash bilinear|bicubic
       data-tool dataset PATH OUT
       data-tool labels FILE
       data-tool fetch MODEL FILE
)";

Tensor preprocess(const Words& words) {
  return data::preprocess(
      data::read_image(words[1]),
      {.channels = std::stoi(words[3]),
       .height = std::stoi(words[4]),
       .width = std::stoi(words[5]),
       .crop_pct = std::stod(words[6]),
       .crop_mode = words[7] == "squash" ? data::CropMode::kSquash : data::CropMode::kCenter,
       .interpolation = words[8] == "bicubic" ? data::Interpolation::kBicubic : data::Interpolation::kBilinear,
       .mean = {0.45},
       .std = {0.22}});
}

// Each image of the training part, under "index class".
NamedTensors examples(const std::string& path) {
  const data::ImageDataset dataset = data::read_image_splits(path).train.value();
  NamedTensors tensors;
  for (int64_t i = 0; i < dataset.size(); ++i) {
    const auto [image, label] = dataset.get(i);
    tensors[std::to_string(i) + ' ' + dataset.classes()[label]] = image;
  }
  return tensors;
}

bool run(const Words& words) {
  const auto is = [&](const char* command, size_t count) { return words.size() == count + 1 && words[0] == command; };
  if (is("decode", 2)) {
    safetensors::save(words[2], {{"image", data::read_image(words[1])}});
  } else if (is("preprocess", 8)) {
    safetensors::save(words[2], {{"image", preprocess(words)}});
  } else if (is("dataset", 2)) {
    safetensors::save(words[2], examples(words[1]));
  } else if (is("labels", 1)) {
    for (const std::string& name : data::read_labels(words[1])) std::puts(name.c_str());
  } else if (is("fetch", 2)) {
    std::puts(hub::Repository(words[1]).file(words[2]).c_str());
  } else {
    return false;
  }
  return true;
}

}  // namespace
}  // namespace wick

int main(int argc, char** argv) {
  try {
    if (wick::run({argv + 1, argv + argc})) return 0;
    std::fputs(wick::kUsage, stderr);
    return 2;
  } catch (const wick::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
