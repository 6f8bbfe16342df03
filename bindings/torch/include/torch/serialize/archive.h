// Trees of named tensors. They are stored as safetensors, where a tensor in a nested archive has a dotted name.
#pragma once

#include <functional>
#include <iosfwd>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ATen/core/ivalue.h"
#include "torch/types.h"
#include "wick/safetensors.h"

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
  void read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  bool try_read(const std::string& key, Tensor& tensor, bool is_buffer = false) const;
  void read(const std::string& key, c10::IValue& value) const;
  bool try_read(const std::string& key, c10::IValue& value) const;
  /// An archive without tensors leaves no trace in a file. So read() gives an empty one for any other key.
  void read(const std::string& key, InputArchive& nested) const;
  bool try_read(const std::string& key, InputArchive& nested) const;
  /// The keys of this level, sorted.
  std::vector<std::string> keys() const;

  /// Beyond LibTorch: the file's name and the dotted name of a key, to open a message.
  std::string describe(const std::string& key) const;

 private:
  void load_bytes(std::string_view bytes, std::string source, std::optional<Device> device);

  std::shared_ptr<const wick::safetensors::Contents> file_;
  std::string prefix_;
  std::string source_ = "InputArchive";
};

/// A lone tensor has the key "0".
OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor);
InputArchive& operator>>(InputArchive& archive, Tensor& tensor);
/// The tensors of a list have the keys "0", "1", ... Reading appends to the list.
OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors);
InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors);

}  // namespace torch::serialize
