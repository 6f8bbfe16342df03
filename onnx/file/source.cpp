// Reads a model's bytes and weights, and finds its external data.
#include "onnx/file/source.h"

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/factories.h"

namespace wick::onnx {
namespace {

namespace fs = std::filesystem;

bool is_within(const fs::path& folder, const fs::path& file) {
  return !folder.empty() && std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

std::shared_ptr<const Source> Source::open(const std::string& path) {
  auto source = std::make_shared<Source>();
  source->path_ = path;
  source->file_.emplace(path);
  return source;
}

std::shared_ptr<const Source> Source::copy(std::string_view bytes) {
  auto source = std::make_shared<Source>();
  source->bytes_ = bytes;
  return source;
}

std::string Source::where() const { return file_ ? printable(path_) : "ONNX model"; }

int64_t Source::size() const { return file_ ? file_->size() : std::ssize(bytes_); }

void Source::read(int64_t offset, int64_t count, void* into) const {
  if (count == 0) return;
  if (file_) return file_->read(offset, count, into);
  std::memcpy(into, bytes_.data() + offset, count);
}

Tensor Source::read_all() const {
  Tensor bytes = empty(size(), kUInt8);
  read(0, size(), bytes.data_ptr());
  return bytes;
}

std::string_view view_of(const Tensor& bytes) {
  return {static_cast<const char*>(bytes.data_ptr()), static_cast<size_t>(bytes.nbytes())};
}

Weight::Weight(Tensor values) : dtype_(values.dtype()), shape_(values.sizes()), held_(std::move(values)) {}

Weight::Weight(DType dtype, const Shape& shape, std::shared_ptr<const Source> source, int64_t offset)
    : dtype_(dtype), shape_(shape), source_(std::move(source)), offset_(offset) {}

Tensor Weight::read() const {
  if (held_.defined()) return held_;
  Tensor values = empty(shape_, dtype_);
  source_->read(offset_, bytes(), values.data_ptr());
  if (dtype_ == kBool) {
    auto* flags = static_cast<uint8_t*>(values.data_ptr());
    std::transform(flags, flags + values.numel(), flags, [](uint8_t byte) { return byte != 0; });
  }
  return values;
}

std::shared_ptr<const Source> ExternalFiles::open(const std::string& location) {
  if (const auto found = files_.find(location); found != files_.end()) return found->second;
  const std::string what = "the external data " + quote(location);
  if (model_path_.empty()) throw Error(what + " needs a model that is opened by its path");
  const fs::path relative = fs::path(location).lexically_normal();
  if (location.find('\0') != std::string::npos || relative.empty() || relative.is_absolute() ||
      *relative.begin() == "..") {
    throw Error(what + " lies outside the model's folder");
  }
  std::error_code error;
  const fs::path model = fs::absolute(model_path_, error);
  const fs::path target = fs::canonical(model.parent_path() / relative, error);
  if (error) throw Error(concat(what, " must lie beside the model: ", error.message()));
  // In a hub's cache both files are links into one other folder.
  if (!is_within(fs::canonical(model.parent_path(), error), target) &&
      fs::canonical(model, error).parent_path() != target.parent_path()) {
    throw Error(what + " is a link that leads outside the model's folder");
  }
  return files_[location] = Source::open(target.string());
}

}  // namespace wick::onnx
