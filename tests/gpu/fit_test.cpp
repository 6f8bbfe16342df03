// The training loop on a GPU: its files, resuming, and the models that it leaves.
#include "tests/gpu/gpu.h"
#include "tests/train/stripes.h"
#include "wick/models/image_classifier.h"
#include "wick/train/images.h"

namespace wick::test {
namespace {

TEST_CASE("a run on a GPU resumes to the same weights, and its model works on any device") {
  NEEDS_GPUS(1);
  const TempDir folder;
  const auto images = data::ImageDataset::from_folder(Stripes{4, 4}.write_folder(folder.path("data"), 2));
  cudnn::set_deterministic(true);
  const auto run = [&](const std::string& out, int64_t steps) {
    train::fit_images(images, images,
                      {.out = folder.path(out),
                       .recipe = {.epochs = 2, .max_steps = steps},
                       .resume = true,
                       .device = kCUDA,
                       .num_workers = 1});
    return safetensors::load(folder.path(out + "/checkpoint.safetensors")).tensors;
  };
  const NamedTensors unbroken = run("unbroken", 2);
  run("resumed", 1);
  for (const auto& entry : run("resumed", 2)) CHECK_MESSAGE(equal(entry.second, unbroken.at(entry.first)), entry.first);
  cudnn::set_deterministic(false);

  const auto likeliest = [&](Device device) {
    return models::ImageClassifier::load(folder.path("resumed"), device).predict(images.get(0).image)[0];
  };
  CHECK(likeliest(kCUDA).probability == doctest::Approx(likeliest(kCPU).probability).epsilon(1e-4));
}

}  // namespace
}  // namespace wick::test
