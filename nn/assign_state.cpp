// Checks and allocates for all assignments first, and only then copies.
#include "nn/assign_state.h"

#include <map>

#include "runtime/fail.h"
#include "runtime/tensor_impl.h"
#include "wick/modes.h"
#include "wick/ops.h"

namespace wick::nn {
namespace {

using Index = std::map<const void*, const Assignment*>;

const void* address_of(const Tensor& x) { return x.is_sparse() || x.numel() == 0 ? &x.impl() : x.data_ptr(); }

bool same_layout(const Tensor& a, const Tensor& b) {
  return a.sizes() == b.sizes() && a.impl().layout.strides == b.impl().layout.strides;
}

// In the same order or, as a matrix and its transpose have them, in another.
bool same_elements(const Tensor& a, const Tensor& b) {
  if (address_of(a) != address_of(b) || a.dtype() != b.dtype() || a.numel() != b.numel()) return false;
  return same_layout(a, b) || (a.impl().layout.extent() == a.numel() && b.impl().layout.extent() == b.numel());
}

// The first assignment that has values, for each address.
Index index_given(const std::vector<Assignment>& assignments) {
  Index given;
  for (const Assignment& one : assignments) {
    if (one.values.defined()) given.emplace(address_of(one.target), &one);
  }
  return given;
}

// The assignment that fills `target`, or null.
const Assignment* source_of(const Tensor& target, const Index& given) {
  const auto found = given.find(address_of(target));
  return found != given.end() && same_elements(found->second->target, target) ? found->second : nullptr;
}

// What `tied` will hold once the assignment has been made.
Tensor values_through(const Tensor& tied, const Assignment& assignment) {
  if (same_layout(tied, assignment.target)) return assignment.values;
  const Tensor memory = empty(tied.numel(), assignment.values.options());
  const auto like = [&](const Tensor& x) {
    return make_tensor({memory.impl().storage, {x.sizes(), x.strides()}, memory.dtype()});
  };
  like(assignment.target).copy_(assignment.values);
  return like(tied);
}

// Unlike equal(), this lets NaN match NaN.
bool same_values(const Tensor& a, const Tensor& b) {
  return sum((a != b) * ((a == a) + (b == b))).item<int64_t>() == 0;  // NOLINT(misc-redundant-expression)
}

// The values in a form that `target` can copy with no further memory. Between devices only dense memory travels.
Tensor staged(const Tensor& target, const Tensor& values) {
  if (values.device() == target.device()) return values;
  const MemoryFormat format = target.suggest_memory_format();
  return target.is_contiguous(format) ? values.to(target.dtype()).contiguous(format) : values.to(target.device());
}

}  // namespace

std::vector<std::string> missing_names(const std::vector<Assignment>& assignments) {
  const Index given = index_given(assignments);
  std::vector<std::string> names;
  for (const Assignment& one : assignments) {
    if (!one.values.defined() && source_of(one.target, given) == nullptr) names.push_back(one.name);
  }
  return names;
}

void assign_state(std::string_view where, std::vector<Assignment> assignments) {
  const NoGradGuard no_grad;
  const Index given = index_given(assignments);
  Index written;  // by storage
  for (Assignment& one : assignments) {
    if (!one.values.defined()) continue;
    if (one.target.is_sparse() || one.values.is_sparse()) fail(where, "'", one.name, "' is sparse");
    if (one.target.impl().layout.repeats_elements()) fail(where, "'", one.name, "' is an expanded tensor; clone() it");
    written.emplace(one.target.impl().storage.get(), &one);
    const Assignment* first = source_of(one.target, given);
    if (first == nullptr || first == &one) continue;
    if (!same_values(values_through(one.target, *first), one.values)) {
      fail(where, "'", first->name, "' and '", one.name, "' are tied but their values differ");
    }
    one.values = {};
  }
  for (auto& [name, target, values] : assignments) {
    if (!values.defined()) continue;
    const bool is_itself = same_elements(target, values) && same_layout(target, values);
    if (!is_itself && written.contains(values.impl().storage.get())) values = values.clone();
    values = staged(target, values);
  }
  for (const auto& [name, target, values] : assignments) {
    if (values.defined()) target.copy_(values);
  }
}

}  // namespace wick::nn
