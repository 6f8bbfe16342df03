// Runs the C API's models: logits, classes, forms and tokens.
#include "bindings/c/model.h"
#include "wick/factories.h"
#include "wick/modes.h"

using namespace wick;
using namespace wick::c;

namespace {

void check_tokens(const char* where, const Tensor& tokens, int64_t most_dims) {
  if ((tokens.dtype() != kInt32 && tokens.dtype() != kInt64) || tokens.dim() < 1 || tokens.dim() > most_dims) {
    fail(where, "expected int32 or int64 tokens [length]", most_dims == 2 ? " or [batch, length]" : "", ", not ",
         tokens.dtype(), " ", tokens.sizes());
  }
}

Tensor token_logits(const models::LanguageModel& model, const Tensor& tokens) {
  check_tokens("predict", tokens, 2);
  models::TokenBatch batch;
  for (const Tensor& row : tokens.dim() == 1 ? std::vector<Tensor>(1, tokens) : tokens.unbind())
    batch.sequences.push_back(row.to_vector<int64_t>());
  return model.logits(batch).unflatten(0, tokens.sizes());
}

Tensor image_logits(models::ImageClassifier& model, const Tensor& images, Device device) {
  const data::ImageTransform& input = model.config().transform;
  if (!images.is_floating_point() || images.dim() != 4 ||
      images.sizes().slice(1) != Shape{input.channels, input.height, input.width}) {
    fail("predict", "expected floating-point images [batch, ", input.channels, ", ", input.height, ", ", input.width,
         "], not ", images.dtype(), " ", images.sizes());
  }
  return model.network()(images.to(TensorOptions(device).dtype(kFloat32)).contiguous(MemoryFormat::ChannelsLast));
}

}  // namespace

wick_status wick_predict(wick_model* model, const wick_tensor* input, wick_tensor** logits) {
  return call([&] {
    wick_tensor*& made = result(logits, "logits");
    const Turn turn(model);
    const Tensor& values = given(input, "input")->values;
    if (turn->kind() == WICK_INFLECTOR) misuse("an inflector takes no tensor: call wick_inflect");
    if (turn->kind() == WICK_TEXT_ENCODER)
      misuse("a text encoder takes no tensor: call wick_embed or wick_classify_text");
    const NoGradGuard no_grad;
    const Tensor scores = turn->kind() == WICK_LANGUAGE_MODEL
                              ? token_logits(turn->language(), values)
                              : image_logits(turn->classifier(), values, turn->device());
    made = new wick_tensor{scores.to(TensorOptions(kCPU).dtype(kFloat32)).contiguous()};
  });
}

wick_status wick_classify(wick_model* model, const wick_tensor* image, int64_t count, wick_class* classes) {
  return call([&] {
    const Turn turn(model);
    const int64_t all = turn->classifier().config().num_classes;
    if (count < 1 || count > all) fail("classify", "the count must be from 1 to the ", all, " classes, not ", count);
    wick_class* next = given(classes, "classes");
    for (const models::ClassProbability& found : turn->classifier().predict(given(image, "image")->values, count))
      *next++ = {found.index, found.probability, turn->keep_label(found)};
  });
}

wick_status wick_inflect(wick_model* model, const char* lemma, const char* tags, const wick_inflect_options* options,
                         char** form, double* log_probability) {
  return call([&] {
    char*& made = result(form, "form");
    const Turn turn(model);
    given(lemma, "lemma");
    const int64_t beam_size = read_sized(options).beam_size;
    const models::Inflection found = turn->inflector().predict(
        lemma, given(tags, "tags"), {.beam_size = beam_size == 0 ? std::nullopt : std::optional(beam_size)});
    made = new_text(found.form);
    if (log_probability != nullptr) *log_probability = found.log_probability;
  });
}

wick_status wick_tokenize(wick_model* model, const char* text, wick_tensor** tokens) {
  return call([&] {
    wick_tensor*& made = result(tokens, "tokens");
    made = new wick_tensor{tensor(given(model, "model")->model->language().tokenizer().encode(given(text, "text")))};
  });
}

wick_status wick_detokenize(wick_model* model, const wick_tensor* tokens, char** text) {
  return call([&] {
    char*& made = result(text, "text");
    const data::Tokenizer& tokenizer = given(model, "model")->model->language().tokenizer();
    check_tokens("detokenize", given(tokens, "tokens")->values, 1);
    made = new_text(tokenizer.decode(tokens->values.to_vector<int64_t>()));
  });
}
