// Reads a checkpoint's tensors, and sends each to the other ranks.
#include "train/checkpoint.h"

#include "wick/factories.h"
#include "wick/modes.h"

namespace wick::train {
namespace {

bool is_bulky(const std::string& name) {
  return name.starts_with("model.") || name.starts_with("average.") ||
         (name.starts_with("optimizer.state.") && !name.ends_with(".step"));
}

}  // namespace

Checkpoint::Checkpoint(std::optional<safetensors::Reader> file, Team team)
    : file_(std::move(file)), team_(std::move(team)) {
  Listing own;
  if (file_) {
    for (const auto& [name, entry] : file_->entries()) own[name] = entry.info;
  }
  for (const auto& [name, info] : team_.share(own)) {
    outline_[name] = zeros({}, info.dtype).expand(info.shape);
    if (!is_bulky(name)) outline_[name] = read(name);
  }
}

void Checkpoint::fill(const NamedTensors& state) const {
  const NoGradGuard no_grad;
  for (const auto& [name, values] : state) {
    if (is_bulky(name)) values.copy_(read(name));
  }
}

Tensor Checkpoint::read(const std::string& name) const {
  const Tensor& form = outline_.at(name);
  Tensor values = file_ ? file_->read(file_->entries().at(name)) : empty(form.sizes(), form.dtype());
  if (const std::optional<dist::ProcessGroup>& group = team_.group()) group->broadcast(values);
  return values;
}

}  // namespace wick::train
