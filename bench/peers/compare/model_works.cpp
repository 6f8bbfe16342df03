// Whole models. A training work's results come from one step from the given weights, so both sides can agree on them.
#include <memory>

#include "bench/peers/compare/work.h"
#include "wick/models/image_classifier.h"
#include "wick/models/language_model.h"
#include "wick/models/transcriber.h"
#include "wick/modes.h"
#include "wick/ops.h"
#include "wick/optim.h"
#include "wick/safetensors.h"
#include "wick/system.h"
#include "wick/train/inflection.h"

namespace wick::compare {
namespace {

NamedTensors weights_of(const Request& request) { return safetensors::load(request.words.at("weights")).tensors; }

// The network that `wick predict` and `wick train images` run.
std::shared_ptr<models::ImageClassifier> resnet18(const Request& request) {
  auto model = std::make_shared<models::ImageClassifier>(
      models::ImageClassifierConfig{.architecture = "resnet18", .num_classes = 1000});
  model->network().load_state_dict(weights_of(request));
  return model;
}

// Each parameter's gradient is reduced to its norm, so that checking all of them takes no memory.
NamedTensors loss_and_gradients(const Tensor& loss, const nn::Module& network) {
  NamedTensors results = {{"loss", loss}};
  for (const auto& [name, parameter] : network.named_parameters()) {
    if (parameter.grad().defined()) results[name] = parameter.grad().square().sum().sqrt();
  }
  return results;
}

data::PackedSequences first_sequences(const Request& request, const std::string& side, int64_t count) {
  const Packing packing(request.inputs.at(side + "_lengths").slice(0, 0, count).to_vector<int64_t>());
  return {request.inputs.at(side).narrow(0, 0, packing.tokens()), packing};
}

// The `base` TagTransformer with the given weights and no dropout.
struct CheckedTransformer {
  explicit CheckedTransformer(const Request& request) : network(shape(request)) {
    network.load_state_dict(weights_of(request));
  }

  static models::TagTransformerOptions shape(const Request& request) {
    models::TagTransformerOptions options = train::inflection_preset("base").model;
    options.src_vocab_size = request.numbers.at("src_vocab_size");
    options.tgt_vocab_size = request.numbers.at("tgt_vocab_size");
    options.num_tags = options.src_vocab_size - options.tgt_vocab_size;
    options.dropout = 0;
    return options;
  }

  Tensor loss(const Request& request, DType precision, int64_t count) {
    const data::PackedBatch batch = {first_sequences(request, "source", count),
                                     first_sequences(request, "target", count)};
    return autocast(precision, [&] { return network.loss(batch, Reduction::kSum); });
  }

  models::TagTransformer network;
};

// Runs the loop of `wick train inflection`, and times so many `steps` after a first one that sets the optimizer
// up. With 0, it times reading the file and all steps of one epoch.
double train_inflection(const Request& request, DType precision, uint64_t seed, double& loss) {
  const int64_t batch_size = request.numbers.at("batch_size");
  train::FitOptions options = {.out = request.words.at("scratch"),
                               .recipe = {.batch_size = batch_size, .precision = precision, .seed = seed},
                               .overwrite = true};
  std::vector<double> elapsed;
  options.on_progress = [&](const train::Progress& progress) {
    elapsed.push_back(static_cast<double>(progress.step * batch_size) / progress.examples_per_second);
  };
  const bool whole = request.numbers.at("steps") == 0;
  if (whole) {
    options.recipe.epochs = 1;
  } else {
    options.recipe.max_steps = request.numbers.at("steps") + 1;
  }
  data::Corpus corpus;
  const double reading = seconds([&] { corpus = data::read_corpus(request.words.at("data")); });
  const data::Corpus dev = {.examples = {corpus.examples.front()}};
  const train::Progress end = train::fit_inflection(corpus, dev, options, {.preset = "base"});
  if (end.skipped_steps != 0) throw Error("float16 overflowed, so some steps did less work");
  loss = end.loss;
  return whole ? reading + elapsed.back() : elapsed.back() - elapsed.front();
}

}  // namespace

Work resnet_inference_work(const Request& request) {
  const auto model = resnet18(request);
  model->network().eval();
  const auto logits = std::make_shared<Tensor>();
  const auto run = [=, images = request.inputs.at("images")] {
    const NoGradGuard no_grad;
    return seconds([&] { *logits = model->network().forward(images); });
  };
  return {run, [logits] { return NamedTensors{{"logits", *logits}}; }};
}

Work resnet_training_work(const Request& request) {
  const auto model = resnet18(request);
  const auto optimizer =
      std::make_shared<optim::SGD>(model->network().parameters(), optim::SGDOptions{.lr = 1e-3, .momentum = 0.9});
  const auto loss = std::make_shared<Tensor>();
  const auto run = [=, images = request.inputs.at("images"), labels = request.inputs.at("labels")] {
    return seconds([&] {
      optimizer->zero_grad();
      *loss = cross_entropy(model->network().forward(images), labels);
      loss->backward();
      optimizer->step();
    });
  };
  const auto results = [=] {
    model->network().load_state_dict(weights_of(request));
    run();
    return loss_and_gradients(*loss, model->network());
  };
  return {run, results, [loss] { return Facts{{"loss", loss->item<double>()}}; }};
}

Work inflection_work(const Request& request) {
  const DType precision = request.words.at("dtype") == "float16" ? kFloat16 : kFloat32;
  const auto last_loss = std::make_shared<double>();
  const auto run = [=, seed = uint64_t{0}]() mutable {
    return train_inflection(request, precision, ++seed, *last_loss);
  };
  const auto results = [=] {
    CheckedTransformer model(request);
    const Tensor loss = model.loss(request, precision, request.numbers.at("checked"));
    loss.backward();
    return loss_and_gradients(loss.detach(), model.network);
  };
  const auto facts = [=] {
    CheckedTransformer model(request);
    const int64_t before = memory_stats().allocated;
    const Tensor loss = model.loss(request, precision, request.numbers.at("batch_size"));
    return Facts{{"loss", *last_loss}, {"activations", static_cast<double>(memory_stats().allocated - before)}};
  };
  return {run, results, facts};
}

// Times the prompt or, if tokens follow it, those alone. They are given, so that both sides see the same text.
Work language_work(const Request& request) {
  const auto model = models::LanguageModel::load(request.words.at("model"));
  const auto prompt = request.inputs.at("prompt").to_vector<int64_t>();
  const auto following = request.inputs.at("following").to_vector<int64_t>();
  const auto logits = std::make_shared<Tensor>();
  const auto run = [=] {
    const NoGradGuard no_grad;
    models::SequenceCache cache;
    const auto step = [&](const std::vector<int64_t>& tokens) {
      *logits = model.next_logits({.sequences = {tokens}, .caches = {&cache}})[0];
      logits->argmax().item<int64_t>();
    };
    const double for_prompt = seconds([&] { step(prompt); });
    if (following.empty()) return for_prompt;
    return seconds([&] {
      for (const int64_t token : following) step({token});
    });
  };
  return {run, [logits] { return NamedTensors{{"logits", *logits}}; }};
}

// From opening the file to the logits after a prompt. The memory goes back to the system in between.
Work language_start_work(const Request& request) {
  const auto logits = std::make_shared<std::vector<float>>();
  const auto run = [=] {
    empty_cache();
    const NoGradGuard no_grad;
    std::optional<models::LanguageModel> model;
    models::SequenceCache cache;
    return seconds([&] {
      model = models::LanguageModel::load(request.words.at("model"));
      model->tokenizer();  // which throws unless it has been read
      *logits =
          model->next_logits({{request.inputs.at("prompt").to_vector<int64_t>()}, {}, {&cache}}).to_vector<float>();
    });
  };
  return {run, [logits] { return NamedTensors{{"logits", tensor(*logits)}}; }};
}

Work speech_work(const Request& request) {
  const auto model =
      models::Transcriber::load(request.words.at("model"), {find_weight_type(request.words.at("dtype"))});
  const data::Audio audio(request.inputs.at("samples"), 16000);
  const auto text = std::make_shared<std::string>();
  return {[=] { return seconds([&] { *text = model.transcribe(audio, {.language = "en"}).text; }); },
          [=] {
            return NamedTensors{{"text", tensor(std::vector<uint8_t>(text->begin(), text->end()))}};
          }};
}

Work lora_work(const Request& request) {
  const auto model = models::LanguageModel::load(request.words.at("model"));
  model.adapters().add("default", {.r = 8, .lora_alpha = 16, .target_modules = {"c_attn"}}, weights_of(request));
  model.network().train();
  const auto optimizer = std::make_shared<optim::AdamW>(model.adapters().parameters("default"));
  std::vector<data::TokenSequence> sequences;
  for (const Tensor& row : request.inputs.at("tokens").unbind()) sequences.push_back({row.to_vector<int64_t>()});
  const auto loss = std::make_shared<Tensor>();
  const auto run = [=] {
    return seconds([&] {
      optimizer->zero_grad();
      *loss = model.loss(sequences);
      loss->backward();
      optimizer->step();
    });
  };
  const auto results = [=] {
    const NamedTensors first = weights_of(request);
    const NamedTensors matrices = model.adapters().state_dict("default");
    for (const auto& [name, matrix] : matrices) matrix.copy_(first.at(name));
    model.network().eval();  // no dropout
    run();
    model.network().train();
    NamedTensors gradients = {{"loss", *loss}};
    for (const Tensor& parameter : model.adapters().parameters("default")) {
      for (const auto& [name, matrix] : matrices) {
        if (matrix.data_ptr() == parameter.data_ptr()) gradients[name] = parameter.grad();
      }
    }
    return gradients;
  };
  return {run, results, [loss] { return Facts{{"loss", loss->item<double>()}}; }};
}

}  // namespace wick::compare
