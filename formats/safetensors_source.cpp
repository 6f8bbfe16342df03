// The weights in a safetensors file, or in several shards.
#include "formats/folder.h"
#include "wick/formats/weight_source.h"

namespace wick::formats {
namespace {

class SafetensorsSource final : public WeightSource {
 public:
  explicit SafetensorsSource(const std::string& path) : WeightSource(printable(path)) {}

  void open(const std::string& path) {
    const auto reader = std::make_shared<const safetensors::Reader>(path);
    for (const auto& [name, entry] : reader->entries()) {
      offer({name, entry.info.dtype, entry.info.shape, concat(printable(path), ": ", quote(name))});
      readers_[name] = reader;
    }
  }

  Tensor read(const Entry& entry) const override {
    const safetensors::Reader& reader = *readers_.at(entry.name);
    return reader.read(reader.entries().at(entry.name));
  }

  Tensor read_rows(const Entry& entry, int64_t first, int64_t count) const override {
    const safetensors::Reader& reader = *readers_.at(entry.name);
    return reader.read_rows(reader.entries().at(entry.name), first, count);
  }

 private:
  std::map<std::string, std::shared_ptr<const safetensors::Reader>> readers_;  // by the tensor's name
};

}  // namespace

std::shared_ptr<WeightSource> open_safetensors(const std::string& path) {
  const auto source = std::make_shared<SafetensorsSource>(path);
  source->open(path);
  return source;
}

std::shared_ptr<WeightSource> open_safetensors(hub::Repository& repository) {
  const std::optional<std::string> index =
      repository.optional_file(kWeightsFile) ? std::nullopt : repository.optional_file(kWeightsIndexFile);
  if (!index) return open_safetensors(safetensors_file(repository, kWeightsFile, kPickleFile));

  const auto source = std::make_shared<SafetensorsSource>(*index);
  std::set<std::string> shards;
  for (const auto& entry : Json::read(*index)["weight_map"].named_texts()) shards.insert(entry.second);
  for (const std::string& shard : shards) {
    if (shard.find('/') != std::string::npos)
      fail(printable(*index), "the shard ", quote(shard), " is not in the model's folder");
    source->open(repository.file(shard));
  }
  return source;
}

}  // namespace wick::formats
