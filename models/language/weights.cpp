// Finds weights in their files, and reads them whole or converts them a strip at a time.
#include "models/language/weights.h"

#include "kernels/gemm/gemm.h"
#include "models/folder.h"
#include "wick/modes.h"
#include "wick/nn/compact.h"

namespace wick::models {
namespace {

using kernels::kQuantizedBlock;
using Stored = WeightFiles::Stored;

constexpr const char* kIndexFile = "model.safetensors.index.json";
constexpr int64_t kStripElements = 1 << 18;
constexpr double kRandomDeviation = 0.02;

// Calls visit(first row, rows) for strips of whole blocks, small enough for the cache.
template <class Visit>
void for_each_strip(const Stored& stored, const Visit& visit) {
  const Shape& shape = stored.entry.info.shape;
  const int64_t step = kernels::round_up(kStripElements / shape[1] + 1, kQuantizedBlock);
  for (int64_t first = 0; first < shape[0]; first += step) {
    visit(first, stored.reader->read_rows(stored.entry, first, std::min(step, shape[0] - first)));
  }
}

CompactMatrix convert(const Stored& stored, bool transposed, const Shape& shape, DType dtype) {
  CompactMatrix matrix{empty(shape, dtype)};
  if (dtype == kInt8) matrix.scales = empty({shape[0], shape[1] / kQuantizedBlock});
  const int64_t dim = transposed ? 1 : 0;
  for_each_strip(stored, [&](int64_t first, const Tensor& strip) {
    const CompactMatrix part = compact(transposed ? strip.t() : strip, dtype);
    // A sum is far quicker than a look at each value, and finite values of these types cannot make it overflow.
    const bool may_overflow = dtype == kInt8 || (dtype == kFloat16 && strip.dtype() != kFloat16);
    if (may_overflow && !isfinite(sum((dtype == kInt8 ? part.scales : part.values).to(kFloat32))).item<bool>()) {
      fail(stored.where, "it has values that are not finite as ", dtype);
    }
    matrix.values.narrow(dim, first, strip.size(0)).copy_(part.values);
    if (dtype == kInt8)
      matrix.scales.narrow(dim, transposed ? first / kQuantizedBlock : first, part.scales.size(dim)).copy_(part.scales);
  });
  return matrix;
}

void check_same(const Stored& first, const Stored& second) {
  for_each_strip(first, [&](int64_t row, const Tensor& strip) {
    if (!equal(strip.to(kFloat32), second.reader->read_rows(second.entry, row, strip.size(0)).to(kFloat32))) {
      fail(second.where, "the config ties it to ", quote(first.entry.name), ", but their values differ");
    }
  });
}

Weights::Layer linear_of(const CompactMatrix& weight, const Tensor& bias) {
  if (weight.values.dtype() == kFloat32) return std::make_shared<nn::Linear>(weight.values, bias);
  return std::make_shared<nn::CompactLinear>(weight, bias);
}

}  // namespace

WeightFiles::WeightFiles(hub::Repository& repository) {
  const std::optional<std::string> index =
      repository.optional_file(kWeightsFile) ? std::nullopt : repository.optional_file(kIndexFile);
  const std::string path = index ? *index : safetensors_file(repository, kWeightsFile, "pytorch_model.bin");
  where_ = printable(path);
  if (!index) {
    open(path);
    return;
  }
  std::set<std::string> shards;
  for (const auto& entry : Json::read(path)["weight_map"].named_texts()) shards.insert(entry.second);
  for (const std::string& shard : shards) {
    if (shard.find('/') != std::string::npos) fail(where_, "the shard ", quote(shard), " is not in the model's folder");
    open(repository.file(shard));
  }
}

void WeightFiles::open(const std::string& path) {
  const auto reader = std::make_shared<const safetensors::Reader>(path);
  for (const auto& [name, entry] : reader->entries()) {
    const std::string where = concat(printable(path), ": ", quote(name));
    if (!tensors_.emplace(name, Stored{reader, entry, where}).second) fail(where, "another shard holds it too");
  }
}

std::map<std::string, Stored>::const_iterator WeightFiles::find(const std::string& name) const {
  const auto found = tensors_.find(name);
  return found != tensors_.end() ? found : tensors_.find(name.substr(name.find('.') + 1));
}

Stored WeightFiles::take(const std::string& name, const Shape& shape) {
  if (!has(name)) fail(where_, "the weight ", quote(name), " is missing");
  const Stored& stored = find(name)->second;
  const safetensors::TensorInfo& info = stored.entry.info;
  if (info.shape != shape || !is_floating_point(info.dtype)) {
    fail(stored.where, "it is ", info.dtype, " ", info.shape, ", but the config needs floats ", shape);
  }
  taken_.insert(stored.entry.name);
  return stored;
}

void WeightFiles::check_all_taken() const {
  for (const auto& [name, stored] : tensors_) {
    // Older files hold the causal mask and the rotary frequencies, which follow from the config.
    const bool derived =
        name.ends_with(".attn.bias") || name.ends_with(".attn.masked_bias") || name.ends_with(".inv_freq");
    if (!derived && !taken_.contains(name))
      fail(stored.where, "the model that the config describes has no such weight");
  }
}

Weights::Weights(const LanguageModelConfig& config, const LanguageModelOptions& options, WeightFiles* files)
    : config_(config), options_(options), files_(files) {
  check_available(options.device);
  if (const DType dtype = options.weights.value_or(kFloat32); dtype != kInt8 && !kernels::fits_float32(dtype)) {
    fail("LanguageModel", "the weights can be float32, float16, bfloat16 or int8, not ", dtype);
  }
}

// Rows that are not whole blocks stay floats.
DType Weights::dtype_for(DType stored, int64_t columns) const {
  const DType own = stored == kFloat64 ? kFloat32 : stored;
  return options_.weights == kInt8 && columns % kQuantizedBlock != 0 ? own : options_.weights.value_or(own);
}

CompactMatrix Weights::matrix(const std::string& name, int64_t rows, int64_t columns, bool transposed) {
  CompactMatrix made;
  if (files_ == nullptr) {
    made = compact(empty({rows, columns}).normal_(0, kRandomDeviation), dtype_for(kFloat32, columns));
  } else {
    const Stored stored = files_->take(name, transposed ? Shape{columns, rows} : Shape{rows, columns});
    const DType dtype = dtype_for(stored.entry.info.dtype, columns);
    if (dtype == stored.entry.info.dtype && !transposed) {
      made.values = stored.reader->read(stored.entry);
    } else {
      made = convert(stored, transposed, {rows, columns}, dtype);
    }
  }
  return {made.values.to(options_.device), made.scales.defined() ? made.scales.to(options_.device) : Tensor()};
}

Tensor Weights::floats(const std::string& name, const Shape& shape, const Tensor& otherwise) {
  if (files_ == nullptr) return otherwise.to(options_.device);
  const Stored stored = files_->take(name, shape);
  return stored.reader->read(stored.entry).to(TensorOptions(kFloat32).device(options_.device));
}

Weights::Layer Weights::linear(const std::string& name, int64_t inputs, int64_t outputs, bool bias) {
  const CompactMatrix weight = matrix(name + ".weight", outputs, inputs, config_.model_type == "gpt2");
  return linear_of(weight, bias ? floats(name + ".bias", outputs, zeros(outputs)) : Tensor());
}

Weights::Ends Weights::ends(const std::string& name) {
  const Shape shape = {config_.vocab_size, config_.hidden_size};
  const std::string head = "lm_head.weight";
  std::string source = name + ".weight";
  if (config_.tie_embeddings && files_ != nullptr && files_->has(head)) {
    if (!files_->has(source)) source = head;
    if (source != head) check_same(files_->take(source, shape), files_->take(head, shape));
  }
  const CompactMatrix table = matrix(source, shape[0], shape[1], false);
  return {table.values.dtype() == kFloat32 ? Layer(std::make_shared<nn::Embedding>(table.values))
                                           : std::make_shared<nn::CompactEmbedding>(table),
          linear_of(config_.tie_embeddings ? table : matrix(head, shape[0], shape[1], false), {})};
}

Weights::Layer Weights::table(const std::string& name, int64_t rows) {
  const Shape shape = {rows, config_.hidden_size};
  return std::make_shared<nn::Embedding>(
      floats(name + ".weight", shape, files_ == nullptr ? randn(shape) * kRandomDeviation : Tensor()));
}

Weights::Layer Weights::norm(const std::string& name) {
  const int64_t size = config_.hidden_size;
  Layer layer;
  if (config_.model_type == "gpt2") {
    layer = std::make_shared<nn::LayerNorm>(size, nn::LayerNormOptions{.eps = config_.norm_eps});
  } else {
    layer = std::make_shared<nn::RMSNorm>(size, nn::RMSNormOptions{.eps = config_.norm_eps});
  }
  for (const auto& [part, parameter] : layer->named_parameters()) {
    parameter.set_data(floats(concat(name, ".", part), size, parameter.detach()));
  }
  return layer;
}

}  // namespace wick::models
