// `wick train images`.
#include "cli/flags.h"
#include "cli/model.h"
#include "cli/training.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::cli {
namespace {

// Test images choose the best model only if --dev names them and nothing else.
data::ImageDataset read_dev_images(const std::string& path) {
  const data::ImageSplits splits = data::read_image_splits(path);
  for (const std::string& note : splits.notes) print_note(note);
  if (splits.dev) return *splits.dev;
  if (splits.train.has_value() == splits.test.has_value()) {
    throw UsageError(concat("--dev: ", printable(path), " has training and test images, so name the part to use"));
  }
  return splits.train ? *splits.train : *splits.test;
}

int run_train_images(const Arguments& arguments) {
  data::ImageSplits splits = data::read_image_splits(arguments.data_path);
  for (const std::string& note : splits.notes) print_note(note);
  if (!splits.train) fail(printable(arguments.data_path), "there are no training images, only held-out ones");
  if (splits.test) print_note(concat("the ", splits.test->size(), " test images are left for `wick eval`"));
  splits.test.reset();
  if (splits.dev && !arguments.dev_path.empty())
    print_note(concat("--dev takes the place of the ", splits.dev->size(), " dev images of --data, which go unused"));
  if (!arguments.dev_path.empty()) splits.dev = read_dev_images(arguments.dev_path);
  if (!arguments.labels_path.empty()) {
    splits.train = splits.train->with_classes(read_names(arguments.labels_path, splits.train->classes().size()));
  }

  return run_training(arguments, [&](const train::FitOptions& options, ProgressDisplay& display) {
    train::ImageOptions images = arguments.images;
    images.hub = display.hub_options();
    return train::fit_images(*splits.train, splits.dev, options, images);
  });
}

}  // namespace

void declare_train_images(Command& parent, Arguments& arguments) {
  Command& command = parent.add_command("images", "Learn to sort images into classes", run_train_images);
  train::ImageOptions& options = arguments.images;
  command.add_path("--data", "DIR", "A folder for each class, such folders in train/ and val/, or IDX files",
                   arguments.data_path);
  command.add_optional_path("--dev", "DIR", "Held-out images, which choose the best model", arguments.dev_path);
  add_training_flags(command, arguments.fit);
  command.add("--model", "MODEL", "Start from this folder or Hugging Face id, not from scratch",
              [&](Text text) { options.model = text; });
  command.add("--tune", "NAME",
              "What learns of --model: all, head (the backbone is frozen) or lora; all if it fits in --memory-limit",
              [&](Text text) {
                parse_choice(text, {"all", "head", "lora"});
                options.tune = text;
              });
  command.add_count("--rank", "For lora, which it implies: the adapter's rank, 8 by default", options.rank);
  command.add("--targets", "NAMES", "Likewise: the modules to adapt, with commas, or all-linear",
              [&](Text text) { options.targets = text; });
  command.add("--holdout", "SHARE", "With no dev set, the share of each class that makes one: 0.1 of large classes",
              [&](Text text) {
                parse_positive(text);
                options.holdout = parse_share(text);
              });
  command.add("--image-size", "N", "The side of the network's input; by default the images decide",
              [&](Text text) { options.image_size = parse_count(text, 1, 4096); });
  command.add("--augment", "NAME", "none, crop or crop-flip; crop below 10,000 images, but not for --tune head",
              [&](Text text) {
                parse_choice(text, {"none", "crop", "crop-flip"});
                options.augment = text;
              });
  command.add_optional_path("--labels", "FILE", "The names of the classes in their order, one on each line",
                            arguments.labels_path);
  add_running_flags(command, arguments);
}

}  // namespace wick::cli
