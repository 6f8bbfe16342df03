// Walks the messages that can hold a tensor, and reads all but raw data.
#include "onnx/file/outline.h"

#include <algorithm>

#include "onnx/file/wire.h"

namespace wick::onnx {
namespace {

constexpr int64_t kLeastRead = 16384;
constexpr size_t kLongestHead = 20;  // a field's tag, and its length or its number
constexpr int kMostDepth = 16;       // deeper messages are read whole

}  // namespace

enum class Outline::Kind : uint8_t { kModel, kGraph, kNode, kAttribute, kTensor, kRawData, kOther };

Outline::Kind Outline::kind_of_field(Kind message, uint32_t tag) {
  using enum Kind;
  if (message == kModel && tag == field::model::kGraph) return kGraph;
  if (message == kGraph && tag == field::graph::kNode) return kNode;
  if (message == kGraph && tag == field::graph::kInitializer) return kTensor;
  if (message == kNode && tag == field::node::kAttribute) return kAttribute;
  if (message == kAttribute && tag == field::attribute::kGraph) return kGraph;
  if (message == kAttribute && tag == field::attribute::kTensor) return kTensor;
  return message == kTensor && tag == field::tensor::kRaw ? kRawData : kOther;
}

Outline::Outline(const Source& source)
    : source_(source), bytes_(std::make_unique_for_overwrite<char[]>(source.size())) {
  load(bytes(), Kind::kModel, 0);
}

void Outline::load(std::string_view message, Kind kind, int depth) {
  if (kind == Kind::kRawData) return;
  if (kind == Kind::kOther || std::ssize(message) <= kLeastRead || depth > kMostDepth) return load(message);
  for (protozero::pbf_reader fields(message.data(), message.size()); fields;) {
    load(message.substr(message.size() - fields.length(), kLongestHead));
    fields.next();
    if (fields.wire_type() == protozero::pbf_wire_type::length_delimited) {
      const protozero::data_view value = fields.get_view();
      load({value.data(), value.size()}, kind_of_field(kind, fields.tag()), depth + 1);
    } else {
      fields.skip();
    }
  }
}

void Outline::load(std::string_view range) {
  const int64_t end = range.data() - bytes_.get() + std::ssize(range);
  if (end <= loaded_) return;
  const int64_t begin = std::max<int64_t>(range.data() - bytes_.get(), loaded_);
  loaded_ = std::min(std::max(end, begin + kLeastRead), source_.size());
  source_.read(begin, loaded_ - begin, bytes_.get() + begin);
}

}  // namespace wick::onnx
