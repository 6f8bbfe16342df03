// Loads a module tree from an archive, all or none.
//
// A program's own load() may use its weights as soon as Module::load() has returned. So each tensor first only points
// at the archive's values, which can be undone. When the whole tree has been read, the values are copied into the
// tensors' own memory, which keeps their ties and their strides.
#include "nn/assign_state.h"
#include "nn/state_guard.h"
#include "runtime/fail.h"
#include "runtime/join.h"
#include "runtime/quote.h"
#include "torch/nn/module.h"

namespace torch::nn {
namespace {

using serialize::InputArchive;
using wick::fail;

std::string listed(const std::vector<std::string>& names) { return wick::join_some(names, wick::quote); }

// The load of one tree, which the calls of load() for its modules share.
class Loading {
 public:
  static inline thread_local Loading* current = nullptr;

  // Calls `walk`, which reads `root`, as part of the present load, or else as one of its own.
  static void run(Module& root, InputArchive& archive, void (*walk)(Module&, InputArchive&)) {
    if (current != nullptr) return walk(root, archive);
    Loading loading;
    for (const Tensor& tensor : root.parameters()) loading.guard_.keep(tensor);
    for (const Tensor& tensor : root.buffers()) loading.guard_.keep(tensor);
    InputArchive own = archive;  // so that what this module reads does not count as read for the next
    walk(root, own);
    loading.note_unread(own);
    loading.finish(own.source());
  }

  void read(InputArchive& archive, const std::string& key, const Tensor& tensor, bool is_parameter) {
    const Tensor own = wick::make_tensor(guard_.keep(tensor));
    Tensor values;
    if (archive.try_read(key, values)) {
      values = values.detach();
      const bool same_kind = values.is_floating_point() == own.is_floating_point();
      const bool fits = same_kind && values.sizes() == own.sizes();
      if (!fits && is_parameter && own.numel() > 0) {
        if (!same_kind) fail(archive.describe(key), "it holds ", values.dtype(), " but the model needs ", own.dtype());
        fail(archive.describe(key), "its shape is ", values.sizes(), " but the model needs ", own.sizes());
      }
      values = values.to(same_kind ? own.options() : own.device());
      // A buffer may grow, and so may a parameter that is still empty.
      if (!fits || own.is_sparse() || own.impl().layout.repeats_elements()) return tensor.set_data(values.clone());
      tensor.set_data(values);
    }
    tensors_.push_back(tensor);
    assignments_.push_back({archive.full_name(key), own, values});
  }

  void note_unread(const InputArchive& archive) {
    for (const std::string& name : archive.unread()) unread_.push_back(name);
  }

  Loading(const Loading&) = delete;
  Loading& operator=(const Loading&) = delete;

 private:
  Loading() { current = this; }
  ~Loading() { current = nullptr; }

  void finish(const std::string& source) {
    if (const std::vector<std::string> missing = wick::nn::missing_names(assignments_); !missing.empty()) {
      fail(source, "there is no tensor ", listed(missing), unread_.empty() ? "" : "; and the model has no ",
           listed(unread_));
    }
    if (!unread_.empty()) fail(source, "the model has no ", listed(unread_));
    wick::nn::assign_state(source, assignments_);
    for (size_t i = 0; i < tensors_.size(); ++i) {
      const auto& [name, own, values] = assignments_[i];
      // A program's own load() may have pointed it elsewhere since.
      if (values.defined() && tensors_[i].is_alias_of(values)) tensors_[i].set_data(own);
    }
    guard_.commit();
  }

  wick::nn::StateGuard guard_;
  std::vector<Tensor> tensors_;
  std::vector<wick::nn::Assignment> assignments_;  // into the memory that each of those had
  std::vector<std::string> unread_;
};

void read_tree(const wick::nn::detail::Registered& own, InputArchive& archive) {
  for (const auto* kind : {&own.parameters, &own.buffers}) {
    for (const auto& [name, tensor] : *kind) {
      if (tensor.defined()) Loading::current->read(archive, name, tensor, kind == &own.parameters);
    }
  }
  for (const auto& child : own.children) {
    auto* module = dynamic_cast<Module*>(child->module.get());  // null for one of wick's own
    if (module != nullptr && !module->is_serializable()) continue;
    InputArchive nested;
    archive.read(child->name, nested);
    nested.expect_one_value();
    module != nullptr ? module->load(nested) : read_tree(child->module->registered(), nested);
    Loading::current->note_unread(nested);
  }
}

}  // namespace

void Module::load(InputArchive& archive) {
  if (archive.load_module_ != nullptr) return archive.load_module_(*this, archive);
  if (!parameters().empty() || !buffers().empty()) fail("InputArchive", "it is empty; call load_from() first");
}

void Module::load_tree(Module& module, InputArchive& archive) {
  Loading::run(module, archive, [](Module& self, InputArchive& own) { read_tree(self.registered(), own); });
}

InputArchive& operator>>(InputArchive& archive, const std::shared_ptr<Module>& module) {
  if (!module) fail("torch::load", "the module is null");
  Loading::run(*module, archive, [](Module& root, InputArchive& own) { root.load(own); });
  return archive;
}

}  // namespace torch::nn
