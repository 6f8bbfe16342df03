// What the C API's tests share. They hold a wick of their own beside libwick_c's, and compare the two.
#pragma once

#include <memory>

#include "tests/support/check.h"
#include "tests/support/tiny_language_model.h"
#include "wick/c.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"

#define REQUIRE_OK(call) REQUIRE(::wick::test::outcome(call) == "ok")
// The call fails with this status, and its text contains `part`.
#define CHECK_FAILS(call, status, part) CHECK(::wick::test::surprise(call, status, part) == "")

namespace wick::test {

inline std::string outcome(wick_status status) { return status == WICK_OK ? "ok" : wick_last_error(); }

inline std::string surprise(wick_status status, wick_status expected, const char* part) {
  const std::string text = outcome(status);
  return status == expected && text.find(part) != std::string::npos ? "" : std::to_string(status) + ", " + text;
}

struct Free {
  void operator()(wick_tensor* tensor) const { wick_tensor_free(tensor); }
  void operator()(wick_model* model) const { wick_model_free(model); }
  void operator()(wick_trainer* trainer) const { wick_trainer_free(trainer); }
  void operator()(char* text) const { wick_text_free(text); }
};

// Frees a handle, and passes for it.
template <class T>
struct Owned : std::unique_ptr<T, Free> {
  explicit Owned(T* handle) : std::unique_ptr<T, Free>(handle) {}
  operator T*() const { return this->get(); }
};

inline wick_dtype c_dtype(DType dtype) {
  return dtype == kUInt8 ? WICK_UINT8 : dtype == kInt32 ? WICK_INT32 : dtype == kInt64 ? WICK_INT64 : WICK_FLOAT32;
}

inline Owned<wick_tensor> wrap(const Tensor& values) {
  wick_tensor* tensor = nullptr;
  REQUIRE_OK(wick_tensor_wrap(values.data_ptr(), c_dtype(values.dtype()), static_cast<int32_t>(values.dim()),
                              values.sizes().begin(), values.strides().begin(), &tensor));
  return Owned(tensor);
}

// A float32 copy.
inline Tensor values_of(const wick_tensor* tensor) {
  wick_tensor_info info{.size = sizeof info};
  REQUIRE_OK(wick_tensor_get_info(tensor, &info));
  const Tensor copy = empty(Shape(std::vector(info.sizes, info.sizes + info.dims)));
  REQUIRE_OK(wick_tensor_copy(wrap(copy), tensor));
  return copy;
}

inline Owned<wick_model> open(const std::string& folder, const wick_model_options* options = nullptr) {
  wick_model* model = nullptr;
  REQUIRE_OK(wick_model_load(folder.c_str(), options, &model));
  return Owned(model);
}

// The same model on the other side of the border.
template <class Model>
Owned<wick_model> twin_of(const Model& model, const wick_model_options* options = nullptr) {
  const TempDir folder;
  model.save(folder.path());
  wick_manual_seed(0);  // whichever cases ran before
  return open(folder.path(), options);
}

inline Tensor predict(wick_model* model, const Tensor& input) {
  wick_tensor* logits = nullptr;
  REQUIRE_OK(wick_predict(model, wrap(input), &logits));
  return values_of(Owned(logits));
}

inline std::string continuation(wick_model* model, const char* prompt, const wick_generate_options* options = nullptr,
                                wick_finish* finish = nullptr) {
  char* text = nullptr;
  REQUIRE_OK(wick_generate(model, prompt, options, &text, finish));
  return Owned(text).get();
}

inline std::string form_of(wick_model* model, const char* lemma, const char* tags) {
  char* form = nullptr;
  REQUIRE_OK(wick_inflect(model, lemma, tags, nullptr, &form, nullptr));
  return Owned(form).get();
}

inline wick_memory_stats stats() {
  wick_memory_stats now{.size = sizeof now};
  REQUIRE_OK(wick_get_memory_stats(nullptr, &now));
  return now;
}

inline models::ImageClassifier tiny_classifier() {
  manual_seed(2);
  models::ImageClassifier model(
      {.num_classes = 3, .classes = {"across", "down", "plain"}, .transform = {.height = 8, .width = 8}});
  model.network().eval();
  return model;
}

inline models::Inflector tiny_inflector() {
  const TempDir folder;
  manual_seed(3);
  models::Inflector model(
      data::build_vocabularies(data::read_corpus(folder.write("words.tsv", "öl\töle\tN;PL\ngo\tgoes\tV;SG\n"))),
      {.embed_dim = 16, .num_heads = 2, .dim_feedforward = 32, .encoder_layers = 1, .decoder_layers = 1, .dropout = 0});
  model.network().eval();
  return model;
}

}  // namespace wick::test
