// torch::save() and torch::load(). The files are safetensors, not LibTorch's zip archives.
#pragma once

#include <utility>

#include "torch/serialize/archive.h"

namespace torch {

/// Saves a module, an optimizer, a tensor or a vector of tensors to whatever OutputArchive::save_to() takes.
template <class Value, class... Destination>
void save(const Value& value, Destination&&... destination) {
  serialize::OutputArchive archive;
  archive << value;
  archive.save_to(std::forward<Destination>(destination)...);
}

/// Loads the same from whatever InputArchive::load_from() takes.
template <class Value, class... Source>
void load(Value& value, Source&&... source) {
  serialize::InputArchive archive;
  archive.load_from(std::forward<Source>(source)...);
  archive.expect_one_value();
  archive >> value;
}

}  // namespace torch
