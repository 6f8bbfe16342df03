// Saves a trainer's state, and decides whether a new trainer takes it up.
#include "bindings/c/training_state.h"

#include "bindings/c/trainer.h"
#include "formats/folder.h"
#include "runtime/format_version.h"

namespace wick::c {
namespace {

constexpr int64_t kFormatVersion = 1;

}  // namespace

TrainingState::TrainingState(const std::string& folder) {
  const std::string path = path_in(folder, kTrainingFile);
  if (exists(path)) file_.emplace(path);
}

std::shared_ptr<Trainer> TrainingState::trainer_for(Model& model, const std::string& adapter,
                                                    const train::Recipe& recipe) const {
  auto fresh = std::make_shared<Trainer>(model, adapter, recipe);
  if (trainer_) return !trainer_->is_finished() && trainer_->fingerprint() == fresh->fingerprint() ? trainer_ : fresh;
  if (!file_) return fresh;
  safetensors::Metadata metadata = file_->metadata();
  check_format_version(file_->where(), metadata["format_version"], kFormatVersion);
  if (metadata["run"] != fresh->fingerprint()) return fresh;
  const NamedTensors state = file_->read_all();
  blaming(file_->where(), [&] { fresh->load_state_dict(state); });
  return fresh->is_finished() ? std::make_shared<Trainer>(model, adapter, recipe) : fresh;
}

void TrainingState::save(const std::string& folder) const {
  const std::string path = path_in(folder, kTrainingFile);
  if (trainer_) {
    safetensors::save(path, trainer_->state_dict(),
                      {{"format_version", concat(kFormatVersion)}, {"run", trainer_->fingerprint()}});
  } else if (file_) {
    safetensors::save(path, file_->read_all(), file_->metadata());
  }
}

}  // namespace wick::c
