// The archives, on wick's safetensors.
#include <istream>
#include <iterator>
#include <ostream>
#include <set>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/format_version.h"
#include "runtime/quote.h"
#include "runtime/safetensors_bytes.h"
#include "torch/nn/module.h"
#include "torch/serialize/archive.h"
#include "wick/factories.h"

namespace torch::serialize {
namespace {

using wick::fail;

// Numbers and strings are stored as tensors, and the metadata says under this prefix which those are, and which
// tensors require a gradient.
constexpr std::string_view kKindOf = "wick.kind.";
constexpr std::string_view kLearned = "parameter";

// Safetensors files from elsewhere are read too. They have no version, or one of their own under a plainer name.
constexpr const char* kVersionKey = "wick.format_version";
constexpr int64_t kFormatVersion = 1;

// The ninth byte of a safetensors file opens its JSON, and the first eight may be anything.
void refuse_torch_formats(std::string_view bytes, const std::string& source) {
  if (bytes.size() > 8 && bytes[8] == '{') return;
  const bool zip = bytes.starts_with("PK\x03\x04");
  if (!zip && !(bytes.size() > 1 && bytes[0] == '\x80' && bytes[1] >= 2 && bytes[1] <= 5)) return;
  fail(source, "this is ", zip ? "a zip archive of pickles, as torch.save, TorchScript and LibTorch write" : "a pickle",
       "; wick::torch reads only safetensors, so save the state dict again with safetensors.torch.save_file");
}

}  // namespace

// Here and not in the header, where each program would compile them again.
OutputArchive::OutputArchive() = default;
OutputArchive::OutputArchive(const OutputArchive& other) = default;
OutputArchive& OutputArchive::operator=(const OutputArchive& other) = default;
OutputArchive::~OutputArchive() = default;

InputArchive::InputArchive() : file_(std::make_shared<wick::safetensors::Contents>()) {}
InputArchive::InputArchive(const InputArchive& other) = default;
InputArchive& InputArchive::operator=(const InputArchive& other) = default;
InputArchive::~InputArchive() = default;

void OutputArchive::write(const std::string& key, const Tensor& tensor, bool /*is_buffer*/) {
  if (!tensor.defined()) return;
  tensors_.insert_or_assign(key, tensor);
  kinds_.erase(key);
  if (tensor.requires_grad()) kinds_[key] = kLearned;
}

void OutputArchive::write(const std::string& key, const c10::IValue& value) {
  if (value.isTensor()) return write(key, value.toTensor());
  if (value.isString()) {
    write(key, wick::tensor(std::vector<uint8_t>(value.toStringRef().begin(), value.toStringRef().end())));
  } else if (value.isBool() || value.isInt() || value.isDouble()) {
    write(key, wick::full({}, value.toScalar(), value.toScalar().dtype()));
  } else {
    fail("OutputArchive", "the value of ", wick::quote(key), " is not a number, a string or a tensor");
  }
  kinds_[key] = value.isString() ? "string" : "number";
}

void OutputArchive::write(const std::string& key, const OutputArchive& nested) {
  if (&nested == this) fail("OutputArchive", "an archive cannot hold itself");
  for (const auto& [name, tensor] : nested.tensors_) write(wick::concat(key, '.', name), tensor);
  for (const auto& [name, kind] : nested.kinds_) kinds_[wick::concat(key, '.', name)] = kind;
}

std::map<std::string, std::string> OutputArchive::metadata() const {
  std::map<std::string, std::string> entries{{"format", "pt"}};  // which Python's libraries look for
  entries[kVersionKey] = wick::concat(kFormatVersion);
  for (const auto& [name, kind] : kinds_) entries[wick::concat(kKindOf, name)] = kind;
  return entries;
}

void OutputArchive::save_to(const std::string& path) const { wick::safetensors::save(path, tensors_, metadata()); }

void OutputArchive::save_to(std::ostream& stream) const {
  save_to([&](const void* data, size_t size) {
    return stream.write(static_cast<const char*>(data), static_cast<std::streamsize>(size)) ? size : 0;
  });
}

void OutputArchive::save_to(const std::function<size_t(const void*, size_t)>& write) const {
  wick::safetensors::encode(tensors_, metadata(), "torch::save", [&](std::string_view bytes) {
    if (write(bytes.data(), bytes.size()) != bytes.size()) fail("torch::save", "cannot write to the stream");
  });
}

void InputArchive::load_bytes(std::string_view bytes, std::string source, std::optional<Device> device) {
  refuse_torch_formats(bytes, source);
  wick::safetensors::Contents contents = wick::safetensors::decode(bytes, source);
  take(std::move(contents), std::move(source), device);
}

void InputArchive::take(wick::safetensors::Contents&& contents, std::string source, std::optional<Device> device) {
  auto file = std::make_shared<wick::safetensors::Contents>(std::move(contents));
  if (const auto version = file->metadata.find(kVersionKey); version != file->metadata.end()) {
    wick::check_format_version(source, version->second, kFormatVersion);
  }
  for (auto& entry : file->tensors) entry.second = entry.second.to(device.value_or(Device()));
  file_ = std::move(file);
  prefix_.clear();
  read_.clear();
  load_module_ = nn::Module::load_tree;
  source_ = std::move(source);
}

void InputArchive::load_from(const std::string& path, std::optional<Device> device) {
  refuse_torch_formats(wick::start_of_file(path, 9), wick::printable(path));
  take(wick::safetensors::load(path), wick::printable(path), device);
}

void InputArchive::load_from(std::istream& stream, std::optional<Device> device) {
  if (stream.fail()) fail("torch::load", "cannot read from the stream");
  stream.rdbuf()->pubseekpos(0, std::ios::in);
  load_bytes(std::string(std::istreambuf_iterator<char>(stream), {}), "torch::load", device);
}

void InputArchive::load_from(const char* data, size_t size, std::optional<Device> device) {
  load_bytes({data, size}, "torch::load", device);
}

std::string InputArchive::describe(const std::string& key) const {
  return wick::concat(source_, ": tensor ", wick::quote(prefix_ + key));
}

// Empty for a plain tensor.
std::string_view InputArchive::kind_of(const std::string& name) const {
  const auto kind = file_->metadata.find(wick::concat(kKindOf, name));
  return kind != file_->metadata.end() ? kind->second : std::string_view();
}

bool InputArchive::try_read(const std::string& key, Tensor& tensor, bool /*is_buffer*/) {
  const auto found = file_->tensors.find(prefix_ + key);
  if (found == file_->tensors.end()) return false;
  read_.insert(found->first);
  if (tensor.defined() && tensor.is_leaf()) {
    tensor.set_data(found->second);
  } else {
    tensor = found->second.detach();
    tensor.requires_grad_(kind_of(found->first) == kLearned && tensor.is_floating_point());
  }
  return true;
}

void InputArchive::read(const std::string& key, Tensor& tensor, bool is_buffer) {
  if (!try_read(key, tensor, is_buffer)) fail(source_, "there is no tensor ", wick::quote(prefix_ + key));
}

void InputArchive::read(const std::string& key, c10::IValue& value) {
  Tensor tensor;
  read(key, tensor);
  const std::string_view kind = kind_of(prefix_ + key);
  if (kind.empty() || kind == kLearned) {
    value = tensor;
  } else if (kind == "string") {
    const std::vector<uint8_t> bytes = tensor.to_vector<uint8_t>();
    value = std::string(bytes.begin(), bytes.end());
  } else {
    value = tensor.item();
  }
}

bool InputArchive::try_read(const std::string& key, c10::IValue& value) {
  if (!file_->tensors.contains(prefix_ + key)) return false;
  read(key, value);
  return true;
}

void InputArchive::read(const std::string& key, InputArchive& nested) {
  InputArchive inner;
  inner.file_ = file_;
  inner.source_ = source_;
  inner.load_module_ = load_module_;
  inner.prefix_ = *read_.insert(prefix_ + key + ".").first;
  nested = inner;
}

bool InputArchive::try_read(const std::string& key, InputArchive& nested) {
  const std::string prefix = prefix_ + key + ".";
  const auto first = file_->tensors.lower_bound(prefix);
  if (first == file_->tensors.end() || !first->first.starts_with(prefix)) return false;
  read(key, nested);
  return true;
}

std::vector<std::string> InputArchive::keys() const {
  std::set<std::string> keys;
  for (auto entry = file_->tensors.lower_bound(prefix_); entry != file_->tensors.end(); ++entry) {
    const std::string& name = entry->first;
    if (!name.starts_with(prefix_)) break;
    keys.insert(name.substr(prefix_.size(), name.find('.', prefix_.size()) - prefix_.size()));
  }
  return {keys.begin(), keys.end()};
}

std::vector<std::string> InputArchive::unread() const {
  const bool all_are_weights = holds_one_value_ || !file_->metadata.contains(kVersionKey);
  std::vector<std::string> names;
  for (auto entry = file_->tensors.lower_bound(prefix_); entry != file_->tensors.end(); ++entry) {
    const std::string& name = entry->first;
    if (!name.starts_with(prefix_)) break;
    bool was_read = read_.contains(name);
    for (size_t end = prefix_.size(); end < name.size() && !was_read; ++end) {
      was_read = name[end] == '.' && read_.contains(name.substr(0, end + 1));
    }
    const std::string_view kind = kind_of(name);
    if (!was_read && (kind == kLearned || (kind.empty() && all_are_weights))) names.push_back(name);
  }
  return names;
}

OutputArchive& operator<<(OutputArchive& archive, const Tensor& tensor) { return archive << std::vector{tensor}; }

InputArchive& operator>>(InputArchive& archive, Tensor& tensor) {
  archive.read("0", tensor);
  return archive;
}

OutputArchive& operator<<(OutputArchive& archive, const std::vector<Tensor>& tensors) {
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (!tensors[i].defined()) fail("torch::save", "tensor ", i, " is undefined");
    archive.write(std::to_string(i), tensors[i]);
  }
  return archive;
}

InputArchive& operator>>(InputArchive& archive, std::vector<Tensor>& tensors) {
  std::vector<Tensor> loaded(archive.keys().size());
  for (size_t i = 0; i < loaded.size(); ++i) archive.read(std::to_string(i), loaded[i]);
  tensors.insert(tensors.end(), loaded.begin(), loaded.end());
  return archive;
}

}  // namespace torch::serialize
