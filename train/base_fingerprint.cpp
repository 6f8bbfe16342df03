// Stored runs hold these fingerprints, so they must not depend on how a release rounds or arranges its blocks.
#include "train/base_fingerprint.h"

#include <algorithm>
#include <vector>

#include "formats/gguf/file.h"
#include "kernels/buffer.h"
#include "nn/paths.h"
#include "nn/quantized_weights.h"
#include "runtime/file.h"
#include "train/settings.h"
#include "wick/formats/weight_source.h"
#include "wick/nn/compact.h"

namespace wick::train {
namespace {

constexpr int64_t kBlock = 32;

// Undefined if the files have the matrix under some other name. They may lack the first part of the network's.
Tensor stored_row(const formats::WeightSource& source, const std::string& name, int64_t columns, bool transposed) {
  for (const std::string& stored : {name, name.substr(name.find('.') + 1)}) {
    const auto found = source.entries().find(stored);
    if (found == source.entries().end()) continue;
    const formats::WeightSource::Entry& entry = found->second;
    if (entry.shape.size() != 2 || entry.shape[transposed ? 0 : 1] != columns) continue;
    return (transposed ? source.read(entry).t() : source.read_rows(entry, 0, 1))[0].to(kFloat32);
  }
  return {};
}

// A quantized matrix counts as its first row from the files, in int8 with a float32 scale for each block.
void add_stand_ins(NamedTensors& state, const std::string& name, const Tensor& row, int64_t rows) {
  const Tensor blocks = row.contiguous().view({-1, kBlock});
  const Tensor scales = amax(abs(blocks), -1, true) / 127;
  state[name] = round(blocks / where(scales > 0, scales, 1)).to(kInt8).view({1, -1}).expand({rows, row.size(0)});
  state[name + "_scales"] = scales.view({1, -1}).expand({rows, blocks.size(0)});
}

void add_file(Fingerprint& hash, const InputFile& file) {
  constexpr int64_t kPieceBytes = 1 << 18;
  for (int64_t offset = 0; offset < file.size(); offset += kPieceBytes) {
    const int64_t count = std::min(kPieceBytes, file.size() - offset);
    std::vector<uint64_t> words(kernels::ceil_div(count, int64_t{sizeof(uint64_t)}));
    file.read(offset, count, words.data());
    for (const uint64_t word : words) hash.add_word(word);
  }
}

std::string gguf_fingerprint(hub::Repository& files, const std::string& first) {
  Fingerprint hash;
  add_file(hash, InputFile(files.file(first)));
  for (std::optional<gguf::Split> part = gguf::Split::of(first); part && part->number++ < part->count;) {
    // A whole model may merely be named like a part.
    const std::optional<std::string> path = files.optional_file(part->name());
    if (!path) break;
    add_file(hash, InputFile(*path));
  }
  return "a GGUF file with fingerprint " + hash.hex();
}

}  // namespace

std::string base_fingerprint(nn::Module& network, hub::Repository& files, const BaseFingerprintOptions& options) {
  if (const std::optional<std::string> name = files.gguf_name()) return gguf_fingerprint(files, *name);
  NamedTensors state = nn::distinct_weights(network);
  std::erase_if(state, [&](const auto& entry) { return options.left_out.contains(entry.first); });
  std::shared_ptr<formats::WeightSource> source;
  for (const auto& [name, matrix] : nn::quantized_weights(network)) {
    if (!state.contains(name)) continue;  // it is tied to another
    if (!source) source = formats::open_safetensors(files);
    const std::shared_ptr<nn::Module> layer = network.get_submodule(nn::parent_of(name));
    const bool is_table = dynamic_cast<const nn::CompactEmbedding*>(layer.get()) != nullptr;
    const int64_t columns = matrix.sizes()[1];
    Tensor row = stored_row(*source, name, columns, options.transposed && !is_table);
    if (!row.defined() && is_table) row = stored_row(*source, "lm_head.weight", columns, false);
    add_stand_ins(state, name, row.defined() ? row : widen(matrix.rows(0, 1))[0].cpu(), matrix.sizes()[0]);
  }

  Fingerprint hash;
  for (const auto& [name, values] : state) {
    const Tensor row = (values.dim() > 1 ? values[0] : values).cpu().contiguous();
    if (options.names) hash.add(concat(name, values.sizes()));
    hash.add({static_cast<const char*>(row.data_ptr()), static_cast<size_t>(row.nbytes())});
  }
  return "weights with fingerprint " + hash.hex();
}

}  // namespace wick::train
