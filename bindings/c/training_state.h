// How far an adapter's training has come. It stays with the adapter, in memory and in its folder.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "runtime/safetensors_reader.h"
#include "wick/train/task.h"

namespace wick::c {

class Model;
class Trainer;

inline constexpr const char* kTrainingFile = "wick_training.safetensors";

class TrainingState {
 public:
  TrainingState() = default;
  // That of the trainer which has taken the adapter's last step.
  explicit TrainingState(std::shared_ptr<Trainer> trainer) : trainer_(std::move(trainer)) {}
  // That in an adapter's folder, if there is one. Its values are read only when they are needed.
  explicit TrainingState(const std::string& folder);

  // A trainer that goes on from here if this is unfinished training by the same recipe, and else a new one.
  std::shared_ptr<Trainer> trainer_for(Model& model, const std::string& adapter, const train::Recipe& recipe) const;
  // Writes nothing for an adapter that has not been trained.
  void save(const std::string& folder) const;

 private:
  std::shared_ptr<Trainer> trainer_;
  std::optional<safetensors::Reader> file_;
};

}  // namespace wick::c
