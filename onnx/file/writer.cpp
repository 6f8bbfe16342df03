// Walks the messages of the source down to its tensors. It reads only their keys and lengths, and so never holds the
// file.
#include "onnx/file/writer.h"

#include <algorithm>
#include <filesystem>

#include "onnx/file/rope.h"
#include "onnx/file/tensors.h"
#include "onnx/file/wire.h"
#include "runtime/fail.h"
#include "runtime/folder_update.h"
#include "runtime/quote.h"

namespace wick::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kWindowBytes = 4096;
constexpr int64_t kFieldStartBytes = 20;       // two varints
constexpr int kMostDepth = 128;                // of graphs. The reader has not been into functions that nothing calls.
constexpr int64_t kLeastExternalBytes = 1024;  // shape inference needs small tensors in the file
constexpr int64_t kExternalAlignment = 4096;   // so that other runtimes can map them
constexpr int64_t kFirstIrWithPlainInitializers = 4;  // before it, each is also an input

struct Field {
  uint32_t tag = 0;
  int64_t start = 0;           // of its key
  int64_t begin = 0, end = 0;  // of its value
  int64_t number = 0;          // the value, if it is a varint
};

Rope type_of(const TensorSpec& spec) {
  Rope tensor, type;
  tensor.add_integer(field::tensor_type::kElement, code_of(spec.dtype));
  if (spec.shape) {
    Rope shape;
    for (const Dimension& dimension : *spec.shape) {
      Rope dim;
      if (dimension.size >= 0) dim.add_integer(field::dim::kSize, dimension.size);
      if (dimension.size < 0 && !dimension.name.empty()) dim.add_field(field::dim::kName, dimension.name);
      shape.add_field(field::shape::kDim, std::move(dim));
    }
    tensor.add_field(field::tensor_type::kShape, std::move(shape));
  }
  type.add_field(field::type::kTensor, std::move(tensor));
  return type;
}

class Writer {
 public:
  // With a `location`, large tensors that are new or were external go to data().
  Writer(const Program& program, const Edits& edits, std::string location)
      : source_(*program.source), edits_(edits), location_(std::move(location)) {
    for (const ValueInfo& value : program.values) {
      if (value.weight) weights_.emplace(value.weight->place, &*value.weight);
    }
    for_each_node(program.graph, [&](const Node& node) {
      for (const auto& [name, attribute] : node.attributes) {
        if (const auto* weight = std::get_if<Weight>(&attribute)) weights_.emplace(weight->place, weight);
      }
    });
  }

  Rope model() {
    const Field whole{.end = source_.size()};
    ir_version_ = find(whole, field::model::kIrVersion).number;
    return rewrite(whole, [&](const Field& f, Rope& out) {
      if (f.tag == field::model::kGraph) return nest(out, f, graph(f, 0));
      return f.tag == field::model::kFunction && nest(out, f, function(f));
    });
  }

  const Rope& data() const { return data_; }

 private:
  // Gives true if it has written the field or dropped it, and false to have it copied.
  using Change = std::function<bool(const Field&, Rope&)>;

  static bool nest(Rope& out, const Field& f, Rope inner) {
    out.add_field(f.tag, std::move(inner));
    return true;
  }

  Field field_at(int64_t start, int64_t end) {
    if (start < window_start_ || std::min(start + kFieldStartBytes, end) > window_start_ + std::ssize(window_)) {
      window_.resize(std::min(kWindowBytes, source_.size() - start));
      source_.read(window_start_ = start, std::ssize(window_), window_.data());
    }
    const char* const first = window_.data() + (start - window_start_);
    const char* const last = first + std::min(kFieldStartBytes, end - start);
    const char* at = first;
    const uint64_t key = protozero::decode_varint(&at, last);
    Field f{.tag = static_cast<uint32_t>(key >> 3U), .start = start};
    uint64_t length = 0;
    switch (static_cast<protozero::pbf_wire_type>(key & 7U)) {
      case protozero::pbf_wire_type::varint:
        f.number = static_cast<int64_t>(protozero::decode_varint(&at, last));
        break;
      case protozero::pbf_wire_type::length_delimited: length = protozero::decode_varint(&at, last); break;
      case protozero::pbf_wire_type::fixed32: length = 4; break;
      case protozero::pbf_wire_type::fixed64: length = 8; break;
      default: throw protozero::unknown_pbf_wire_type_exception();
    }
    f.begin = start + (at - first);
    if (length > static_cast<uint64_t>(end - f.begin)) throw protozero::end_of_buffer_exception();
    f.end = f.begin + static_cast<int64_t>(length);
    return f;
  }

  Rope rewrite(const Field& message, const Change& change) {
    Rope out;
    for (int64_t at = message.begin; at < message.end;) {
      const Field f = field_at(at, message.end);
      if (!change(f, out)) out.add_range(f.start, f.end);
      at = f.end;
    }
    return out;
  }

  // The last with that tag, or an empty one.
  Field find(const Field& message, uint32_t tag) {
    Field found;
    rewrite(message, [&](const Field& f, Rope& /*out*/) {
      if (f.tag == tag) found = f;
      return true;
    });
    return found;
  }

  std::string text(const Field& message, uint32_t tag) {
    const Field f = find(message, tag);
    std::string bytes(f.end - f.begin, '\0');
    source_.read(f.begin, std::ssize(bytes), bytes.data());
    return bytes;
  }

  Rope function(const Field& message) {
    return rewrite(message, [&](const Field& f, Rope& out) {
      if (f.tag == field::function::kNode) return nest(out, f, node(f, 1));
      return f.tag == field::function::kDefault && nest(out, f, attribute(f, 1));
    });
  }

  Rope graph(const Field& message, int depth) {
    namespace g = field::graph;
    if (depth > kMostDepth) throw protozero::exception();
    Rope all = rewrite(message, [&](const Field& f, Rope& out) {
      if (f.tag == g::kNode) return edits_.removed_nodes.contains(f.begin) || nest(out, f, node(f, depth));
      if (f.tag == g::kInitializer) return nest(out, f, tensor(f));
      return depth == 0 && (f.tag == g::kInput || f.tag == g::kOutput || f.tag == g::kValueInfo) && retype(f, out);
    });
    if (depth > 0) return all;
    for (const auto& [name, content] : edits_.initializers) {
      Rope initializer, input;
      initializer.add_field(field::tensor::kName, name);
      add_content(initializer, content);
      all.add_field(g::kInitializer, std::move(initializer));
      if (ir_version_ >= kFirstIrWithPlainInitializers) continue;
      input.add_field(field::value_info::kName, name);
      input.add_field(field::value_info::kType, type_of(spec_of(name, content)));
      all.add_field(g::kInput, std::move(input));
    }
    return all;
  }

  bool retype(const Field& info, Rope& out) {
    const auto found = edits_.shapes.find(text(info, field::value_info::kName));
    if (found == edits_.shapes.end()) return false;
    if (!found->second) return info.tag == field::graph::kValueInfo;
    return nest(out, info, rewrite(info, [&](const Field& f, Rope& inner) {
                  return f.tag == field::value_info::kType && nest(inner, f, type_of(*found->second));
                }));
  }

  Rope node(const Field& message, int depth) {
    const auto renamed = edits_.node_inputs.find(message.begin);
    size_t inputs = 0;
    return rewrite(message, [&](const Field& f, Rope& out) {
      if (f.tag == field::node::kAttribute) return nest(out, f, attribute(f, depth));
      if (f.tag != field::node::kInput || renamed == edits_.node_inputs.end()) return false;
      const auto name = renamed->second.find(inputs++);
      if (name != renamed->second.end()) out.add_field(f.tag, name->second);
      return name != renamed->second.end();
    });
  }

  Rope attribute(const Field& message, int depth) {
    return rewrite(message, [&](const Field& f, Rope& out) {
      if (f.tag == field::attribute::kTensor) return nest(out, f, tensor(f));
      return f.tag == field::attribute::kGraph && nest(out, f, graph(f, depth + 1));
    });
  }

  Rope tensor(const Field& message) {
    namespace t = field::tensor;
    static constexpr uint32_t kOfContent[] = {t::kDims, t::kType,    t::kFloats,   t::kInt32s,  t::kInt64s,
                                              t::kRaw,  t::kDoubles, t::kExternal, t::kLocation};
    const auto edited = edits_.tensors.find(message.begin);
    if (edited == edits_.tensors.end() && find(message, t::kLocation).number != 1) {
      Rope same;
      same.add_range(message.begin, message.end);
      return same;
    }
    Rope out =
        rewrite(message, [](const Field& f, Rope& /*out*/) { return std::ranges::count(kOfContent, f.tag) > 0; });
    if (edited != edits_.tensors.end()) {
      add_content(out, edited->second);
    } else if (const auto found = weights_.find(message.begin); found != weights_.end()) {
      const Weight* weight = found->second;
      add_content(out, {weight->dtype(), weight->shape(), [weight] { return weight->read(); }});
    } else {
      fail(source_.where(), "cannot save the tensor ", quote(text(message, t::kName)),
           ", which has external data and lies in a function that nothing calls");
    }
    return out;
  }

  void add_content(Rope& out, const Content& content) {
    for (const int64_t size : content.shape) out.add_integer(field::tensor::kDims, size);
    out.add_integer(field::tensor::kType, code_of(content.dtype));
    const int64_t bytes = content.shape.numel() * element_size(content.dtype);
    if (location_.empty() || bytes < kLeastExternalBytes) {
      Rope raw;
      raw.add_values(content.values, bytes);
      return out.add_field(field::tensor::kRaw, std::move(raw));
    }
    data_.add(std::string(-data_.size() & (kExternalAlignment - 1), '\0'));
    const std::pair<const char*, std::string> entries[] = {
        {"location", location_}, {"offset", concat(data_.size())}, {"length", concat(bytes)}};
    for (const auto& [key, value] : entries) {
      Rope entry;
      entry.add_field(field::entry::kKey, key);
      entry.add_field(field::entry::kValue, value);
      out.add_field(field::tensor::kExternal, std::move(entry));
    }
    out.add_integer(field::tensor::kLocation, 1);
    data_.add_values(content.values, bytes);
  }

  const Source& source_;
  const Edits& edits_;
  std::string location_;
  std::map<int64_t, const Weight*> weights_;  // by place
  int64_t ir_version_ = 0;
  Rope data_;
  std::string window_;
  int64_t window_start_ = 0;
};

}  // namespace

TensorSpec spec_of(const std::string& name, const Content& content) {
  TensorSpec spec{name, content.dtype, std::vector<Dimension>()};
  for (const int64_t size : content.shape) spec.shape->push_back({size});
  return spec;
}

void write_model(const Program& program, const Edits& edits, const std::string& path, int64_t most_bytes) try {
  const Source& source = *program.source;
  if (const Rope whole = Writer(program, edits, "").model(); whole.size() <= most_bytes)
    return whole.write(source, path);
  const fs::path target(path);
  const std::string name = target.filename();
  Writer writer(program, edits, name + ".data");
  const Rope model = writer.model();
  if (model.size() > kMostMessageBytes) fail(printable(path), "the model is too large for an ONNX file");
  update_folder(target.has_parent_path() ? target.parent_path() : ".", [&](const std::string& staging) {
    model.write(source, fs::path(staging) / name);
    writer.data().write(source, fs::path(staging) / (name + ".data"));
  });
} catch (const protozero::exception&) {
  fail(program.source->where(), "the model cannot be saved, as a part of it that does not run is damaged");
}

}  // namespace wick::onnx
