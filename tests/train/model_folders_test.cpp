// Each kind of model is saved in one step over its own files alone, and once loaded needs its files no more.
#include <fstream>
#include <thread>

#include "tests/support/every_moment.h"
#include "tests/support/tiny_language_model.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/models/peft.h"
#include "wick/system.h"

namespace wick::test {
namespace {

namespace fs = std::filesystem;
using models::ImageClassifier;
using models::LanguageModel;
using Saver = std::function<void(const std::string& folder)>;

ImageClassifier classifier_of(int64_t classes) {
  return ImageClassifier({.num_classes = classes, .transform = {.height = 4, .width = 4}});
}

// One for each kind of folder. Those of two sizes differ in their weights and in their configs.
std::vector<Saver> savers(int64_t size) {
  const TempDir data;
  const auto inflector = std::make_shared<models::Inflector>(
      data::build_vocabularies(data::read_corpus(data.write("words.tsv", "go\tgoes\tV;SG\n"))),
      models::TagTransformerOptions{
          .embed_dim = 4 * size, .num_heads = 2, .dim_feedforward = 8, .encoder_layers = 1, .decoder_layers = 1});
  const auto classifier = std::make_shared<ImageClassifier>(classifier_of(size));
  const LanguageModel language = tiny_model(kModelTypes[size % 2]);
  const LanguageModel adapted = tiny_model("llama");
  adapted.adapters().add("a", {.r = size, .target_modules = {"q_proj"}});
  return {[=](const std::string& folder) { inflector->save(folder); },
          [=](const std::string& folder) { classifier->save(folder); },
          [=](const std::string& folder) { language.save(folder); },
          [=](const std::string& folder) { adapted.save_adapter("a", folder); }};
}

TEST_CASE("save: a kill at any moment leaves the old model or the new one") {
  const std::vector<Saver> first = savers(2);
  const std::vector<Saver> second = savers(3);
  for (size_t kind = 0; kind < first.size(); ++kind) {
    INFO("kind ", kind);
    const TempDir out;
    const TempDir straight;
    first[kind](out.path());
    second[kind](straight.path());
    const auto old = files_in(out.path());
    const auto fresh = files_in(straight.path());
    const auto look = [&](const TempDir& left) {
      const auto found = files_in(left.path());
      CHECK((found == old || found == fresh));
      if (kind != 3) return;  // the way to recover is the same for all
      second[kind](left.path());
      CHECK(left.names() == straight.names());
      CHECK((files_in(left.path()) == fresh));
    };
    at_every_moment(
        out.path(), [&] { second[kind](out.path()); }, look);
  }
}

TEST_CASE("save: two at once leave one of the models whole") {
  const ImageClassifier two = classifier_of(2);
  const ImageClassifier three = classifier_of(3);
  const TempDir out;
  for (int round = 0; round < 10; ++round) {
    std::jthread other([&] { CHECK_NOTHROW(two.save(out.path())); });
    three.save(out.path());
    other.join();
    CHECK_NOTHROW(ImageClassifier::load(out.path()));
    CHECK(out.names().size() == 2);
  }
}

TEST_CASE("save: another program's file is refused by name, and modes are kept") {
  const std::vector<Saver> first = savers(2);
  const std::vector<Saver> second = savers(3);
  for (size_t kind = 0; kind < first.size(); ++kind) {
    const TempDir out;
    first[kind](out.path());
    for (const std::string& name : out.names()) {
      const TempDir taken;
      taken.write(name, R"({"mine": true})");
      check_throws([&] { first[kind](taken.path()); }, taken.path(name) + ": ");
      CHECK(taken.names() == std::vector{name});
      fs::permissions(out.path(name), fs::perms(0660));
    }
    const std::vector<std::string> names = out.names();
    second[kind](out.path());
    for (const std::string& name : names) CHECK(fs::status(out.path(name)).permissions() == fs::perms(0660));
  }
}

TEST_CASE("load: rewriting or emptying the files changes nothing that was loaded") {
  const TempDir folder;
  const LanguageModel source = tiny_model("llama");
  source.save(folder.path("base"));
  source.adapters().add("a", everywhere(2));
  for (const Tensor& matrix : source.adapters().parameters("a")) matrix.detach().normal_(0, 0.1);
  source.save_adapter("a", folder.path("adapter"));
  const std::string paths[] = {folder.path("base/model.safetensors"), folder.path("adapter/adapter_model.safetensors")};

  const LanguageModel model = LanguageModel::load(folder.path("base"));
  models::load_adapter(model.adapters(), "a", folder.path("adapter"));
  const Tensor table = safetensors::load(paths[0]).tensors.at("model.embed_tokens.weight");
  const auto answers = [&] { return cat({model.next_logits({{bytes_of("wick")}}).flatten(), table.flatten()}); };
  const Tensor before = answers();
  for (const std::string& path : paths) {
    std::fstream(path, std::ios::in | std::ios::out) << std::string(fs::file_size(path), '\0');
  }
  REQUIRE(equal(answers(), before));
  for (const std::string& path : paths) fs::resize_file(path, 0);
  CHECK(equal(answers(), before));
}

TEST_CASE("load: a classifier is never held twice") {
  const TempDir folder;
  ImageClassifier({.num_classes = 2, .transform = {.height = 32, .width = 32}}).save(folder.path());
  const int64_t before = memory_stats().allocated;
  reset_peak_memory_stats();
  const ImageClassifier model = ImageClassifier::load(folder.path());
  const auto size = static_cast<int64_t>(fs::file_size(folder.path("model.safetensors")));
  CHECK(memory_stats().peak_allocated - before < size * 3 / 2);
}

}  // namespace
}  // namespace wick::test
