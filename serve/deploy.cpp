// The inflector and the image classifier as deployables.
#include "runtime/join.h"
#include "serve/refusal.h"
#include "serve/specs.h"
#include "wick/modes.h"
#include "wick/serve/models.h"

namespace wick::serve {
namespace {

constexpr int64_t kLongestQuery = 16384;  // as a line of the training data

// A new word may well have a new character, so that is no error, as a new tag is.
std::string warning_for(const std::string& lemma, const models::Inflection& result) {
  std::vector<std::string> parts;
  parts.reserve(result.unknown_characters.size() + 1);
  for (const std::string& character : result.unknown_characters)
    parts.push_back("the model has never seen the character " + quote(character));
  if (!result.finished) parts.emplace_back("the form was cut off at the length limit");
  return parts.empty() ? "" : concat(quote(lemma), ": ", join(parts, ", "));
}

class DeployedInflector final : public Deployable {
 public:
  explicit DeployedInflector(models::Inflector model) : model_(std::move(model)) {}

  std::vector<TensorSpec> inputs() const override {
    return {{.name = "lemma", .shape = -1, .is_text = true, .max_string_bytes = kLongestQuery},
            {.name = "tags", .shape = -1, .is_text = true, .max_string_bytes = kLongestQuery}};
  }
  std::vector<TensorSpec> outputs() const override {
    return {{.name = "form", .shape = -1, .is_text = true},
            {.name = "log_probability", .shape = -1},
            {.name = "warning", .shape = -1, .is_text = true}};
  }
  int64_t max_batch_size() const override { return 256; }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    const std::vector<std::string>& lemmas = values.at("lemma").strings();
    const std::vector<models::Inflection> results = blaming_request([&] {
      data::Corpus queries{.format = model_.format()};
      for (size_t i = 0; i < lemmas.size(); ++i) {
        queries.examples.push_back(data::parse_query(lemmas[i], values.at("tags").strings()[i], model_.format()));
        for (const std::string& tag : queries.examples.back().tags) {
          if (model_.vocabularies().source.tag_id(tag) == data::kUnk)
            fail(quote(lemmas[i]), "the model has never seen the tag ", quote(tag));
        }
      }
      return model_.predict(queries);
    });
    std::vector<std::string> forms;
    std::vector<double> scores;
    std::vector<std::string> warnings;
    for (size_t i = 0; i < results.size(); ++i) {
      forms.push_back(results[i].form);
      scores.push_back(results[i].log_probability);
      warnings.push_back(warning_for(lemmas[i], results[i]));
    }
    return {{"form", forms}, {"log_probability", tensor(scores, kFloat32)}, {"warning", warnings}};
  }

 private:
  models::Inflector model_;
};

class DeployedClassifier final : public Deployable {
 public:
  explicit DeployedClassifier(models::ImageClassifier model) : model_(std::move(model)) { model_.network().eval(); }

  std::vector<TensorSpec> inputs() const override {
    const data::ImageTransform& transform = model_.config().transform;
    return {{"input", {-1, transform.channels, transform.height, transform.width}}};
  }
  std::vector<TensorSpec> outputs() const override { return {{"logits", {-1, model_.config().num_classes}}}; }
  int64_t max_batch_size() const override { return 64; }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    const NoGradGuard no_grad;
    const Tensor images = values.at("input").tensor().to(model_.network().parameters().at(0).device());
    return {{"logits", model_.network()(images.contiguous(MemoryFormat::ChannelsLast))}};
  }

 private:
  models::ImageClassifier model_;
};

}  // namespace

std::shared_ptr<Deployable> deploy(models::Inflector model) {
  return std::make_shared<DeployedInflector>(std::move(model));
}

std::shared_ptr<Deployable> deploy(models::ImageClassifier model) {
  return std::make_shared<DeployedClassifier>(std::move(model));
}

}  // namespace wick::serve
