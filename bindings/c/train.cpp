// The C API's training steps: what each kind of model learns from, and new classes to learn.
#include <cmath>
#include <utility>

#include "bindings/c/recipe.h"
#include "bindings/c/trainer.h"
#include "runtime/quote.h"
#include "train/image_tuner.h"
#include "wick/data/image.h"
#include "wick/data/morphological_dataset.h"
#include "wick/factories.h"

using namespace wick;
using namespace wick::c;

struct wick_trainer {
  std::shared_ptr<Model> model;
  std::shared_ptr<Trainer> trainer;
};

namespace {

Turn take_turn(wick_trainer* trainer, int64_t count) {
  given(trainer, "trainer");
  if (count < 1) misuse("count must be at least 1, not ", count);
  return Turn(trainer->model);
}

void take_step(wick_trainer* trainer, int64_t count, const Loader& loader, double* loss) {
  Trainer& own = *trainer->trainer;
  TrainingState& state =
      trainer->model->trainings()[own.adapter()];  // made first, so that nothing fails after the step
  const double mean = own.step(count, loader);
  state = TrainingState(trainer->trainer);
  if (loss != nullptr) *loss = mean;
}

}  // namespace

wick_status wick_model_load_with_classes(const char* source, const char* const* names, int64_t count,
                                         const wick_model_options* options, wick_model** model) {
  return call([&] {
    wick_model*& made = result(model, "model");
    if (count < 2) misuse("count must be at least 2, not ", count);
    const wick_model_options own = read_sized(options);
    models::ImageModelOptions place{.device = read_device(own.device), .classes = read_texts(names, count, "names")};
    place.weights = read_weights(own);
    made = new wick_model{std::make_shared<Model>(models::ImageClassifier::load(given(source, "source"), place))};
  });
}

wick_status wick_trainer_create(wick_model* model, const char* adapter, const wick_trainer_options* options,
                                wick_trainer** trainer) {
  return call([&] {
    wick_trainer*& made = result(trainer, "trainer");
    const Turn turn(model);
    const wick_trainer_options own = read_sized(options);
    const auto found = turn->trainings().find(given(adapter, "adapter"));
    const TrainingState state = own.restart != 0 || found == turn->trainings().end() ? TrainingState() : found->second;
    made = new wick_trainer{model->model, state.trainer_for(*turn, adapter, read_recipe(own))};
  });
}

wick_status wick_trainer_get_steps(const wick_trainer* trainer, int64_t* steps) {
  return call([&] {
    const Turn turn(given(trainer, "trainer")->model);
    *given(steps, "steps") = trainer->trainer->steps();
  });
}

void wick_trainer_free(wick_trainer* trainer) { delete trainer; }

wick_status wick_train_texts(wick_trainer* trainer, const char* const* prompts, const char* const* texts, int64_t count,
                             double* loss) {
  return call([&] {
    const Turn turn = take_turn(trainer, count);
    const models::LanguageModel& model = turn->language();
    const std::vector<std::string> questions = read_texts(prompts, prompts == nullptr ? 0 : count, "prompts");
    data::Documents documents{.path = "example"};
    for (const std::string& text : read_texts(texts, count, "texts")) {
      const int64_t number = std::ssize(documents.items);
      if (text.empty()) fail("step", "texts[", number, "] is empty");
      documents.items.push_back(
          {prompts == nullptr ? std::nullopt : std::optional(questions[number]), text, number + 1});
    }
    const data::TokenSequences all = model.tokenize(documents);
    const auto load = [&](const std::vector<int64_t>& examples) -> train::Batch {
      std::vector<data::TokenSequence> sequences;
      int64_t predicted = 0;
      for (const int64_t example : examples) predicted += sequences.emplace_back(all[example]).predicted();
      return {predicted, [&model, sequences] { return model.loss(sequences, Reduction::kSum); }};
    };
    take_step(trainer, std::ssize(all), load, loss);
  });
}

wick_status wick_train_images(wick_trainer* trainer, wick_tensor* const* images, const int64_t* classes, int64_t count,
                              double* loss) {
  return call([&] {
    const Turn turn = take_turn(trainer, count);
    models::ImageClassifier& model = turn->classifier();
    for (int64_t i = 0; i < count; ++i) {
      if (given(images, "images")[i] == nullptr) misuse("images[", i, "] is null");
      if (given(classes, "classes")[i] < 0 || classes[i] >= model.config().num_classes)
        fail("step", "classes[", i, "] is ", classes[i], ", but the model has ", model.config().num_classes,
             " classes");
    }
    const auto load = [&](const std::vector<int64_t>& examples) -> train::Batch {
      const auto sum_of_losses = [&, examples] {
        std::vector<Tensor> inputs;
        std::vector<int64_t> answers;
        for (const int64_t example : examples) {
          inputs.push_back(data::preprocess(images[example]->values, model.config().transform));
          answers.push_back(classes[example]);
        }
        const Tensor batch = stack(std::exchange(inputs, {})).contiguous(MemoryFormat::ChannelsLast).to(turn->device());
        models::ImageNetwork& network = model.network();
        const bool is_head = trainer->trainer->adapter().empty();
        const Tensor logits = is_head ? network.head(train::frozen_features(network, batch)) : network(batch);
        return cross_entropy(logits, tensor(answers, turn->device()), {.reduction = Reduction::kSum});
      };
      return {std::ssize(examples), sum_of_losses};
    };
    take_step(trainer, count, load, loss);
  });
}

wick_status wick_train_forms(wick_trainer* trainer, const char* const* lemmas, const char* const* tags,
                             const char* const* forms, int64_t count, double* loss) {
  return call([&] {
    const Turn turn = take_turn(trainer, count);
    models::Inflector& model = turn->inflector();
    const std::vector<std::string> words = read_texts(lemmas, count, "lemmas");
    const std::vector<std::string> features = read_texts(tags, count, "tags");
    const std::vector<std::string> answers = read_texts(forms, count, "forms");
    data::Corpus corpus{.path = "example", .format = model.format()};
    for (int64_t i = 0; i < count; ++i) {
      data::Example example = data::parse_query(words[i], features[i], model.format());
      if (answers[i].empty()) fail("step", "forms[", i, "] is empty");
      example.form = data::parse_query(answers[i], features[i], model.format()).lemma;  // both are spelled alike
      example.line = i + 1;
      corpus.examples.push_back(example);
    }
    // An adapter cannot add to the vocabularies.
    const data::MorphologicalDataset dataset(corpus, model.vocabularies().source, model.vocabularies().target);
    if (!dataset.notes().empty()) throw Error(dataset.notes().front());
    const auto load = [&](const std::vector<int64_t>& examples) -> train::Batch {
      std::vector<data::SequencePair> pairs;
      pairs.reserve(examples.size());
      for (const int64_t example : examples) pairs.push_back(dataset.get(example));
      const data::PackedBatch batch = data::collate_packed(pairs);
      return {batch.target.packing.tokens() - batch.target.packing.sequences(),  // BOS is never predicted
              [&model, batch] { return model.network().loss(batch, Reduction::kSum); }};
    };
    take_step(trainer, count, load, loss);
  });
}
