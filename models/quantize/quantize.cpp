// Chooses each matrix's type, and rounds the matrices as the file's writer asks for them.
#include "wick/models/quantize.h"

#include <strings.h>

#include <algorithm>
#include <filesystem>

#include "formats/folder.h"
#include "formats/gguf/file.h"
#include "models/language/gguf_files.h"
#include "models/quantize/calibration.h"
#include "runtime/join.h"
#include "runtime/quote.h"

namespace wick::models {
namespace {

// Which of the layers' matrices get more bits than the rest.
enum class Mix : uint8_t { kNone, kSmall, kMedium };

struct FileType {
  const char* name;
  int64_t number;  // general.file_type
  WeightType type;
  Mix mix = Mix::kNone;
};

constexpr int64_t kFewTokens = 512;

// As in llama.cpp, q4_k and q5_k are short for the medium mixes.
constexpr FileType kFileTypes[] = {
    {"f32", 0, kFloat32},
    {"f16", 1, kFloat16},
    {"bf16", 32, kBFloat16},
    {"q8_0", 7, kQ8_0},
    {"q6_k", 18, kQ6_K},
    {"q5_k", 17, kQ5_K, Mix::kMedium},
    {"q5_k_m", 17, kQ5_K, Mix::kMedium},
    {"q5_k_s", 16, kQ5_K},
    {"q5_1", 9, kQ5_1},
    {"q5_0", 8, kQ5_0},
    {"q4_k", 15, kQ4_K, Mix::kMedium},
    {"q4_k_m", 15, kQ4_K, Mix::kMedium},
    {"q4_k_s", 14, kQ4_K, Mix::kSmall},
    {"q4_1", 3, kQ4_1},
    {"q4_0", 2, kQ4_0},
    {"iq4_nl", 25, kIQ4_NL},
};

const FileType& file_type_of(const std::string& name) {
  const std::optional<WeightType> type = find_weight_type(name);
  for (const FileType& row : kFileTypes) {
    if (type == row.type || strcasecmp(name.c_str(), row.name) == 0) return row;
  }
  fail("quantize", "there is no kind of file ", quote(name), "; there are ", join(gguf_file_types(), ", "));
}

bool is_a(const GgufMatrix& matrix, const std::string& kind) { return matrix.gguf_name.ends_with(kind + ".weight"); }

// How many query heads share their keys and values.
int64_t heads_in_group(const std::vector<GgufMatrix>& matrices) {
  const auto rows_of = [&](const char* kind) {
    const auto found = std::ranges::find_if(matrices, [&](const GgufMatrix& matrix) { return is_a(matrix, kind); });
    return found == matrices.end() ? 1 : found->shape[0];
  };
  return rows_of("attn_q") / rows_of("attn_v");
}

// The head, the values and the MLP's last matrix lose most by rounding, above all in the first and last layers.
WeightType wanted_type(const FileType& file, const GgufMatrix& matrix, int64_t group) {
  if (!file.type.is_quantized() || file.type == kQ8_0) return file.type;
  if (matrix.is_head) return kQ6_K;
  const bool is_value = is_a(matrix, "attn_v") || is_a(matrix, "attn_qkv");
  if (!is_value && !is_a(matrix, "ffn_down")) return file.type;
  const int64_t eighth = matrix.layer_count / 8;
  const bool is_early = matrix.layer < eighth;
  if (file.mix == Mix::kMedium &&
      (is_early || matrix.layer >= 7 * matrix.layer_count / 8 || (matrix.layer - eighth) % 3 == 2)) {
    return kQ6_K;
  }
  if (file.mix == Mix::kSmall && (is_value ? matrix.layer < 4 : is_early)) return kQ5_K;
  if (file.type == kIQ4_NL && (is_value ? group >= 4 : is_early)) return kQ5_K;
  return file.type;
}

}  // namespace

std::vector<std::string> gguf_file_types() {
  std::vector<std::string> names;
  for (const FileType& row : kFileTypes) names.emplace_back(row.name);
  return names;
}

QuantizedFile quantize(const LanguageModel& model, const std::string& path, const QuantizeOptions& options) {
  const FileType& file = file_type_of(options.weights);
  const std::vector<GgufMatrix> matrices = gguf_matrices(model);
  if (model.adapters().is_merged() && gguf::has_extension(path) &&
      exists(std::filesystem::path(path).replace_filename(kAdapterConfigFile).string())) {
    fail(printable(path), "its folder holds an adapter, which loading would apply a second time; choose another");
  }
  const int64_t group = heads_in_group(matrices);
  const auto type_of = [&](const GgufMatrix& matrix) {
    return wanted_type(file, matrix, group).for_rows_of(matrix.shape[1]).value_or(kFloat16);
  };
  const auto conversion_of = [&](const GgufMatrix& matrix) {
    return Conversion{matrix.name, matrix.held, type_of(matrix)};
  };
  const auto note = [&](const std::string& message) {
    if (options.on_note) options.on_note(message);
  };

  QuantizedFile result;
  double weights = 0;
  int64_t misfits = 0;
  bool rounds = false;
  bool rounds_again = false;
  for (const GgufMatrix& matrix : matrices) {
    const WeightType type = type_of(matrix);
    ++result.matrices[to_string(type)];
    weights += static_cast<double>(matrix.shape.numel());
    result.bits_per_weight += 8 * static_cast<double>(type.bytes(matrix.shape.numel()));
    misfits += matrix.shape[1] % file.type.block_size() != 0 ? 1 : 0;
    rounds |= type.is_quantized() && type != matrix.held.type();
    rounds_again |= matrix.held.type().is_quantized() && type != matrix.held.type();
  }
  result.bits_per_weight /= weights;
  if (misfits > 0) {
    note(concat(misfits, " of ", matrices.size(), " matrices have rows that are not whole blocks of ",
                file.type.block_size(), ", and so get a type with more bits"));
  }
  if (rounds_again)
    note("the source is quantized already, so what that has lost stays lost; floats are a better start");
  if (!rounds && !options.calibration.empty())
    note("no matrix is rounded into blocks, so there is nothing to calibrate");

  double done = 0;  // of the weights
  const Tick tick = [&] {
    if (options.on_progress) options.on_progress(std::clamp(done / weights, 0.0, 1.0));
  };
  std::optional<Calibration> calibration;
  if (rounds && !options.calibration.empty()) {
    result.calibration_tokens =
        calibration.emplace(model, options.calibration, options.calibration_tokens, tick).tokens();
    if (result.calibration_tokens < kFewTokens) {
      note(concat("there are only ", result.calibration_tokens,
                  " tokens to calibrate on, which gains little; give a few thousand"));
    }
    // Beside the layers, the embedding takes no time.
    done = -static_cast<double>(matrices[0].shape.numel());
    weights += done;
  }

  std::map<std::string, CompactMatrix> ready;  // the rest of a calibrated layer
  const auto converted = [&](const GgufMatrix& matrix) {
    if (!calibration) return convert(conversion_of(matrix), tick);
    if (matrix.name == matrices[0].name) return calibration->round_embedding(conversion_of(matrix));
    if (ready.empty()) {
      std::vector<Conversion> layer;
      for (size_t i = 1; i < matrices.size(); ++i) {
        if (matrices[i].layer == matrix.layer) layer.push_back(conversion_of(matrices[i]));
      }
      ready = calibration->round_layer(layer);
    }
    return ready.extract(matrix.name).mapped();
  };
  write_gguf(model, path,
             {.type_of = type_of,
              .convert =
                  [&](const GgufMatrix& matrix, WeightType /*type*/) {
                    CompactMatrix made = converted(matrix);
                    done += static_cast<double>(matrix.shape.numel());
                    tick();
                    return made;
                  },
              .file_type = file.number,
              .on_note = options.on_note});
  std::error_code gone;
  result.bytes = static_cast<int64_t>(std::filesystem::file_size(path, gone));
  return result;
}

}  // namespace wick::models
