// What a wick_model holds, and the turn that each call on it takes.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "bindings/c/call.h"
#include "bindings/c/training_state.h"
#include "models/any_model.h"

namespace wick::c {

// How the options ask for the matrices to be held, if they do.
std::optional<WeightType> read_weights(const wick_model_options& options);

class Model {
 public:
  explicit Model(models::AnyModel model);

  wick_model_kind kind() const;
  nn::Module& network();
  nn::Adapters& adapters();
  // By the names of the adapters.
  std::map<std::string, TrainingState>& trainings() { return trainings_; }
  Device device() const { return device_; }

  // Each is a Misuse if the model is of another kind.
  models::Inflector& inflector();
  models::ImageClassifier& classifier();
  models::LanguageModel& language();
  models::TextEncoder& encoder();
  models::Transcriber& transcriber();

  void save(const std::string& folder);
  // A copy of a class's label that lasts as long as the model.
  const char* keep_label(const models::ClassProbability& found);
  // The same for any text.
  const char* keep_text(const std::string& text) { return texts_.insert(text).first->c_str(); }

 private:
  friend class Turn;
  void expect(wick_model_kind needed) const;

  models::AnyModel model_;
  Device device_;
  std::optional<nn::Adapters> adapters_;  // unless the model has its own
  std::map<std::string, TrainingState> trainings_;
  std::map<int64_t, std::string> labels_;
  std::set<std::string> texts_;
  std::mutex mutex_;
  std::atomic<std::thread::id> user_;
};

// Waits until no other thread uses the model, and keeps it alive even if a callback frees its handle.
class Turn {
 public:
  explicit Turn(const wick_model* handle);
  explicit Turn(std::shared_ptr<Model> model);
  ~Turn();
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;

  Model& operator*() const { return *model_; }
  Model* operator->() const { return model_.get(); }

 private:
  std::shared_ptr<Model> model_;
};

}  // namespace wick::c

struct wick_model {
  std::shared_ptr<wick::c::Model> model;
};
