// Keeps account of which tensors of a checkpoint a network has asked for.
#include "wick/formats/weight_source.h"

#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::formats {

void WeightSource::offer(Entry entry) {
  if (entries_.contains(entry.name)) fail(entry.where, "another shard holds it too");
  const std::string name = entry.name;
  entries_.emplace(name, std::move(entry));
}

bool WeightSource::has(const std::string& name) const {
  const auto below = entries_.lower_bound(name + '.');
  return entries_.contains(name) || (below != entries_.end() && below->first.starts_with(name + '.'));
}

const WeightSource::Entry& WeightSource::take(const std::string& name, const Shape& shape, strict::Bool floats) {
  const auto found = entries_.find(name);
  if (found == entries_.end()) fail(where_, "the weight ", quote(name), " is missing");
  const Entry& entry = found->second;
  if (entry.shape != shape || is_floating_point(entry.dtype) != static_cast<bool>(floats)) {
    fail(entry.where, "it is ", entry.type(), " ", entry.shape, ", but the config needs ",
         floats ? "floats " : "integers ", shape);
  }
  taken_.insert(name);
  return entry;
}

Tensor WeightSource::read_blocks(const Entry& entry, int64_t /*first*/, int64_t /*count*/) const {
  fail(entry.where, "its format has no blocks");
}

void WeightSource::ignore(const std::string& pattern) {
  const size_t star = pattern.find('*');
  if (star == std::string::npos) {
    taken_.insert(pattern);
    return;
  }
  for (const auto& [name, entry] : entries_) {
    if (name.starts_with(pattern.substr(0, star)) && name.substr(star).ends_with(pattern.substr(star + 1)))
      taken_.insert(name);
  }
}

void WeightSource::check_all_taken() const {
  for (const auto& [name, entry] : entries_) {
    if (!taken_.contains(name)) fail(entry.where, "the model that the config describes has no such weight");
  }
}

}  // namespace wick::formats
