// Trees of named tensors. They are stored as safetensors, where a tensor in a nested archive has a dotted name.
#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "ATen/core/ivalue.h"
#include "torch/types.h"
#include "wick/safetensors.h"

namespace torch::nn {
class Module;
}  // namespace torch::nn

namespace torch::serialize {

/// Gathers tensors and writes them out.
class OutputArchive {
 public:
  OutputArchive();
  OutputArchive(const OutputArchive& other);
  OutputArchive& operator=(const OutputArchive& other);
  ~OutputArchive();

  /// Keeps a handle to the tensor. An undefined one is left out.
  void write(const std::string& key, const Tensor& tensor, bool is_buffer = false);
  /// A number, a string or a tensor.
  void write(const std::string& key, const c10::IValue& value);
  /// Takes in what the other archive holds now.
  void write(const std::string& key, const OutputArchive& nested);

  /// Replaces the file atomically.
  void save_to(const std::string& path) const;
  void save_to(std::ostream& stream) const;
  void save_to(const std::function<size_t(const void* data, size_t size)>& write) const;

 private:
  std::map<std::string, std::string> metadata() const;

  wick::NamedTensors tensors_;
  std::map<std::string, std::string> kinds_;  // of the tensors that stand for other values, or are learned
};

/// Reads tensors back. With a device, they are put there.
class InputArchive {
 public:
  InputArchive();
  InputArchive(const InputArchive& other);
  InputArchive& operator=(const InputArchive& other);
  ~InputArchive();

  void load_from(const std::string& path, std::optional<Device> device = {});
  /// Reads the stream from its start, if it can seek, to its end.
  void load_from(std::istream& stream, std::optional<Device> device = {});
  void load_from(const char* data, size_t size, std::optional<Device> device = {});

  /// A defined `tensor` takes the data, so all handles to it see them. try_read() returns false where read() throws.
  void read(const std::string& key, Tensor& tensor, bool is_buffer = false);
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false);
  void read(const std::string& key, c10::IValue& value);
  bool try_read(const std::string& key, c10::IValue& value);
  /// An archive without tensors leaves no trace in a file. So read() gives an empty one for any other key.
  void read(const std::string& key, InputArchive& nested);
  bool try_read(const std::string& key, InputArchive& nested);
  /// The keys of this level, sorted.
  std::vector<std::string> keys() const;

  // The rest is beyond LibTorch.
  /// For messages: the file's name, the dotted name of a key, and both.
  const std::string& source() const { return source_; }
  std::string full_name(const std::string& key) const { return prefix_ + key; }
  std::string describe(const std::string& key) const;
  /// Says that all tensors here belong to one value, with none of the program's own beside it.
  void expect_one_value() { holds_one_value_ = true; }
  /// The dotted names of the weights that have been read neither as a tensor nor as part of a nested archive. Of a file
  /// that a program may have added to, only the tensors that require a gradient count as weights.
  std::vector<std::string> unread() const;

 private:
  friend class nn::Module;

  void load_bytes(std::string_view bytes, std::string source, std::optional<Device> device);
  void take(wick::safetensors::Contents&& contents, std::string source, std::optional<Device> device);
  std::string_view kind_of(const std::string& name) const;

  std::shared_ptr<const wick::safetensors::Contents> file_;
  std::string prefix_;
  std::string source_ = "InputArchive";
  std::set<std::string> read_;  // the dotted names of tensors, and the prefixes of nested archives
  bool holds_one_value_ = false;
  // Every program links the virtual Module::load(). Its work is reached through this pointer, which load_from() sets,
  // so that only the programs that open an archive link that too.
  void (*load_module_)(nn::Module&, InputArchive&) = nullptr;
};

/// A lone tensor has the key "0".
OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor);
InputArchive& operator>>(InputArchive& archive, Tensor& tensor);
/// The tensors of a list have the keys "0", "1", ... Reading appends to the list.
OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors);
InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors);

}  // namespace torch::serialize
