// Numbers, settings and shapes on their way between ranks.
#include "train/team.h"

#include "dist/parts.h"

namespace wick::train {

double Team::sum(double own) const {
  if (!group_) return own;
  const Tensor total = tensor(std::vector{own});
  group_->all_reduce(total);
  return total.item<double>();
}

int64_t Team::highest(int64_t own) const {
  if (!group_) return own;
  const Tensor all = tensor(std::vector{own});
  group_->all_reduce(all, dist::ReduceOp::kMax);
  return all.item<int64_t>();
}

Settings Team::share(const Settings& own) const {
  if (!group_) return own;
  std::vector<std::string> parts;
  for (const auto& [name, value] : own) parts.insert(parts.end(), {name, value});
  parts = dist::split_parts(group_->broadcast_bytes(dist::join_parts(parts)));
  Settings shared;
  for (size_t i = 0; i + 1 < parts.size(); i += 2) shared[parts[i]] = parts[i + 1];
  return shared;
}

Listing Team::share(const Listing& own) const {
  if (!group_) return own;
  Settings forms;  // the dtype and the sizes
  for (const auto& [name, info] : own) {
    std::vector<std::string> numbers = {concat(static_cast<int>(info.dtype))};
    for (const int64_t size : info.shape) numbers.push_back(concat(size));
    forms[name] = dist::join_parts(numbers);
  }
  Listing shared;
  for (const auto& [name, form] : share(forms)) {
    std::vector<int64_t> numbers;
    for (const std::string& number : dist::split_parts(form)) numbers.push_back(std::stoll(number));
    shared[name] = {static_cast<DType>(numbers[0]), Shape(std::vector(numbers.begin() + 1, numbers.end()))};
  }
  return shared;
}

}  // namespace wick::train
