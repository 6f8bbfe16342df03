// The inflector and the image classifier as deployables.
#include "serve/refusal.h"
#include "serve/specs.h"
#include "wick/modes.h"
#include "wick/serve/models.h"

namespace wick::serve {
namespace {

class DeployedInflector final : public Deployable {
 public:
  explicit DeployedInflector(models::Inflector model) : model_(std::move(model)) {}

  std::vector<TensorSpec> inputs() const override {
    return {{.name = "lemma", .shape = -1, .is_text = true}, {.name = "tags", .shape = -1, .is_text = true}};
  }
  std::vector<TensorSpec> outputs() const override {
    return {{.name = "form", .shape = -1, .is_text = true}, {.name = "log_probability", .shape = -1}};
  }
  int64_t max_batch_size() const override { return 256; }

  Values infer(const Values& values) override {
    Signature(*this).check_inputs(values);
    const std::vector<std::string>& lemmas = values.at("lemma").strings();
    const std::vector<models::Inflection> results = blaming_request([&] {
      data::Corpus queries{.format = model_.format()};
      for (size_t i = 0; i < lemmas.size(); ++i)
        queries.examples.push_back(data::parse_query(lemmas[i], values.at("tags").strings()[i], model_.format()));
      return model_.predict(queries);
    });
    std::vector<std::string> forms;
    std::vector<double> scores;
    for (const models::Inflection& result : results) {
      forms.push_back(result.form);
      scores.push_back(result.log_probability);
    }
    return {{"form", forms}, {"log_probability", tensor(scores, kFloat32)}};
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
