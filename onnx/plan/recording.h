// Watches one run of the interpreter, and makes a plan of it.
//
// A buffer *varies* if its values depend on those of the inputs. Kernels that touch no such buffer have done their work
// for good, which folds the arithmetic on shapes and weights. Where the host reads a buffer that varies, the plan gets
// a guard. Whatever else the recording cannot follow ends it, and the run goes on without it.
#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "onnx/plan/plan.h"
#include "runtime/draw_log.h"
#include "runtime/recorder.h"

namespace wick::onnx {

class Recording final : private Recorder {
 public:
  // Records this thread until finish().
  explicit Recording(const std::vector<Tensor>& inputs);
  ~Recording() { recorder = nullptr; }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;

  // Copies to run on, since the caller's tensors may share memory in this run and not in the next.
  const std::vector<Tensor>& inputs() const { return inputs_; }

  // Takes the run's results, each contiguous and exclusive, when all else that it made is gone. Null if there is no
  // plan.
  std::shared_ptr<const Plan> finish(const std::vector<Tensor>& outputs);

 private:
  struct Buffer {
    std::weak_ptr<Storage> storage;
    std::shared_ptr<Storage> held;  // unless it varies
    int64_t bytes = 0;
    size_t base = 0;        // as in Plan::Relocation
    size_t written_to = 0;  // one more than the last step that wrote it
    bool varies = false;
    bool is_writable = false;    // whether anyone but input() gave its address
    bool was_on_host = false;    // before it varied, so that the host may have written it
    bool awaits_kernel = false;  // whether input() or output() gave its address, and no kernel has taken it since
  };

  struct Use {
    size_t position;
    size_t buffer;
    int64_t offset;
    bool writes;
  };

  struct Step {
    Plan::Step step;
    std::vector<Use> uses;
    bool is_kept = false;
  };

  void enter(std::string_view name) override;
  void access(const Tensor& tensor, Access kind) override;
  void launch(const KernelCall& call) override;
  void check_range(const Tensor& indices, int64_t size, std::optional<int64_t> ignored) override;

  size_t buffer_of(const Tensor& tensor);
  std::optional<Use> use_at(const char* address);
  void add_step(Step step, const void* args, size_t size);
  template <class Guard>
  void add_guard(const Tensor& tensor, const Guard& guard);
  static void set_varying(Buffer& buffer);
  void keep_needed_steps();
  std::shared_ptr<Plan> assemble();

  std::vector<Tensor> inputs_;
  std::vector<Buffer> buffers_;
  std::unordered_map<const Storage*, size_t> by_storage_;
  std::map<const char*, size_t> by_address_;
  std::vector<size_t> lent_;  // the buffers whose addresses the present node has asked for
  std::vector<Step> steps_;
  std::vector<char> arguments_;
  std::string_view node_;
  std::vector<uint64_t> draws_;
  DrawLog draw_log_{draws_, false};
};

}  // namespace wick::onnx
