// Reads and writes versions 2 and 3 of the container.
#include "formats/gguf/file.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cstring>
#include <set>

#include "kernels/buffer.h"
#include "runtime/safetensors_header.h"
#include "wick/factories.h"

namespace wick::gguf {
namespace {

constexpr std::string_view kMagic = "GGUF";
constexpr const char* kAlignmentKey = "general.alignment";
constexpr int64_t kAlignment = 32;
constexpr int64_t kLargestHeader = 1 << 27;  // the largest vocabularies take a tenth of it
constexpr int64_t kMostEntries = 1 << 16;    // of keys, and of tensors
constexpr int64_t kLongestName = 65535;

// By ggml's numbers. Those that are no longer in use have no name.
constexpr const char* kTypeNames[] = {"F32",     "F16",    "Q4_0",    "Q4_1",  "",       "",      "Q5_0",  "Q5_1",
                                      "Q8_0",    "Q8_1",   "Q2_K",    "Q3_K",  "Q4_K",   "Q5_K",  "Q6_K",  "Q8_K",
                                      "IQ2_XXS", "IQ2_XS", "IQ3_XXS", "IQ1_S", "IQ4_NL", "IQ3_S", "IQ2_S", "IQ4_XS",
                                      "I8",      "I16",    "I32",     "I64",   "F64",    "IQ1_M", "BF16",  "",
                                      "",        "",       "TQ1_0",   "TQ2_0", "",       "",      "",      "MXFP4"};

uint32_t number_of(WeightType type) {
  const auto* name = std::ranges::find_if(kTypeNames, [=](const char* it) { return find_weight_type(it) == type; });
  if (name == std::end(kTypeNames)) fail("GGUF", "a file cannot hold ", type);
  return static_cast<uint32_t>(name - kTypeNames);
}

// Goes through the header, reading the file a piece at a time.
class Cursor {
 public:
  Cursor(const InputFile& file, const std::string& where) : file_(file), where_(where) {}

  int64_t position() const { return position_; }

  // A count from the file, of things that take so many bytes or more, which must fit into the rest of it.
  int64_t fitting(uint64_t count, int64_t each) const {
    if (count > static_cast<uint64_t>((file_.size() - position_) / each))
      fail(where_, "the file is cut short or damaged: ", subject, " goes past its end");
    if (static_cast<int64_t>(count) > (kLargestHeader - position_) / each)
      fail(where_, subject, " goes past the ", kLargestHeader, " bytes that a header may have");
    return static_cast<int64_t>(count);
  }

  void append(std::string& to, int64_t count) {
    for (fitting(count, 1); count > 0;) {
      if (position_ % kPiece == 0) piece_ = file_.bytes(position_, kPiece);
      const int64_t part = std::min(count, kPiece - position_ % kPiece);
      to.append(piece_, position_ % kPiece, part);
      position_ += part;
      count -= part;
    }
  }

  template <class T>
  T number() {
    std::string bytes;
    append(bytes, sizeof(T));
    T value;
    std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  std::string name() {
    const int64_t length = fitting(number<uint64_t>(), 1);
    if (length > kLongestName) fail(where_, "the file is damaged: ", subject, " has a name of ", length, " bytes");
    std::string text;
    append(text, length);
    return text;
  }

  ValueType value_type() {
    const auto type = number<uint32_t>();
    if (type > static_cast<uint32_t>(ValueType::kFloat64)) fail(where_, subject, " has the unknown type ", type);
    return static_cast<ValueType>(type);
  }

  Value value() {
    Value value{value_type()};
    if (value.type == ValueType::kArray) {
      value = {value_type(), true};
      if (value.type == ValueType::kArray) fail(where_, subject, " is a list of lists, which wick does not read");
      value.size = fitting(number<uint64_t>(), value.type == ValueType::kString ? 8 : size_of(value.type));
    }
    if (value.type != ValueType::kString) append(value.bytes, value.size * size_of(value.type));
    for (int64_t left = value.type == ValueType::kString ? value.size : 0; left-- > 0;) {
      const int64_t length = fitting(number<uint64_t>(), 1);
      append(value.bytes.append(reinterpret_cast<const char*>(&length), sizeof length), length);
      append(value.bytes, whole_strings(left));
    }
    return value;
  }

  TensorInfo tensor() {
    subject = "the list of tensors";
    TensorInfo info{name(), kFloat32};
    subject = concat("the tensor ", quote(info.name));
    const auto rank = number<uint32_t>();
    if (rank < 1 || rank > 4) fail(where_, subject, " has ", rank, " dimensions");
    // No type has under a bit to a value, so this bound is safe, and it keeps the product from overflowing.
    uint64_t room = 8 * static_cast<uint64_t>(file_.size());
    std::vector<uint64_t> sizes(rank);
    for (uint32_t d = rank; d-- > 0;) sizes[d] = number<uint64_t>();
    const auto type = number<uint32_t>();
    const std::string type_name = type < std::size(kTypeNames) ? kTypeNames[type] : "";
    const std::optional<WeightType> known = find_weight_type(type_name);
    if (!known) info.foreign_type = type_name.empty() ? concat("number ", type) : type_name;
    info.type = known.value_or(kFloat32);
    for (const uint64_t size : sizes) {
      if (size == 0) fail(where_, subject, " has a size of 0");
      if (size > room) fail(where_, "the file is cut short or damaged: ", subject, " is larger than the file");
      room /= size;
      info.shape.push_back(static_cast<int64_t>(size));
    }
    if (info.shape.back() % info.type.block_size() != 0)
      fail(where_, subject, " has rows of ", info.shape.back(), ", which are not whole blocks of ", type_name);
    info.offset = static_cast<int64_t>(std::min<uint64_t>(number<uint64_t>(), file_.size()));
    return info;
  }

  std::string subject = "the header";  // for messages

 private:
  static constexpr int64_t kPiece = 1 << 16;

  // Counts off the next strings that lie whole in the piece at hand, and gives their bytes. A vocabulary has many.
  int64_t whole_strings(int64_t& count) const {
    const size_t start = position_ % kPiece;
    size_t end = start;
    for (uint64_t length = 0; start > 0 && count > 0 && end + sizeof length <= piece_.size(); --count) {
      std::memcpy(&length, &piece_[end], sizeof length);
      if (length > piece_.size() - end - sizeof length) break;
      end += sizeof length + length;
    }
    return static_cast<int64_t>(end - start);
  }

  const InputFile& file_;
  const std::string& where_;
  std::string piece_;
  int64_t position_ = 0;
};

int64_t alignment_of(const Metadata& metadata) {
  const int64_t alignment = metadata.integer(kAlignmentKey).value_or(kAlignment);
  if (alignment < 1 || alignment > 1 << 30 || (alignment & (alignment - 1)) != 0)
    fail(metadata.where, kAlignmentKey, " must be a power of two, not ", alignment);
  return alignment;
}

// No two may share bytes, or a small file could stand for a model of any size.
void place_tensors(std::vector<TensorInfo>& tensors, const Metadata& metadata, int64_t header, int64_t file_size) {
  const int64_t alignment = alignment_of(metadata);
  std::ranges::stable_sort(tensors, {}, &TensorInfo::offset);
  std::set<std::string_view> names;
  int64_t end = 0;
  for (TensorInfo& tensor : tensors) tensor.offset += kernels::round_up(header, alignment);
  for (size_t i = 0; i < tensors.size(); ++i) {
    TensorInfo& tensor = tensors[i];
    const std::string subject = concat("the tensor ", quote(tensor.name));
    if (!names.insert(tensor.name).second) fail(metadata.where, subject, " is listed twice");
    const int64_t next = i + 1 < tensors.size() ? tensors[i + 1].offset : file_size;
    if (!tensor.foreign_type.empty()) tensor.foreign_bytes = std::max<int64_t>(next - tensor.offset, 1);
    if (tensor.offset + tensor.bytes() > file_size)
      fail(metadata.where, "the file is cut short or damaged: ", subject, " goes past its end");
    if (tensor.offset % alignment != 0) fail(metadata.where, subject, " has an offset that is not aligned");
    if (tensor.offset < end) fail(metadata.where, subject, " has an offset within another tensor");
    end = tensor.offset + tensor.bytes();
  }
}

template <class T>
void put(std::string& header, T number) {
  header.append(reinterpret_cast<const char*>(&number), sizeof number);
}

}  // namespace

bool is_gguf(const std::string& path) { return start_of_file(path, kMagic.size()) == kMagic; }

bool has_extension(std::string_view name) {
  constexpr std::string_view kExtension = ".gguf";
  return std::ranges::equal(name.substr(name.size() - std::min(name.size(), kExtension.size())), kExtension, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

std::string guess_kind(const InputFile& file) {
  const std::string start = file.bytes(0, 256);
  if (start.empty()) return "; it is empty";
  if (start.find_first_not_of('\0') == std::string::npos)
    return "; it starts with zeros, as an unfinished download may";
  // The first byte of a safetensors file is part of a length, and can pass for anything.
  return start.find(std::string_view("\0{\"", 3)) == 7 ? "" : safetensors::guess_kind(start);
}

std::string content_of(const Metadata& metadata) {
  return metadata.text("general.architecture") == "clip" ? "mmproj" : metadata.text("general.type").value_or("model");
}

std::string content_at(const std::string& path) {
  try {
    return content_of(File(path).metadata);
  } catch (const Error&) {
    return "model";
  }
}

std::optional<Split> Split::of(const std::string& name) {
  constexpr size_t kSuffix = std::string_view("-00001-of-00001.gguf").size();
  if (name.size() < kSuffix) return {};
  Split split{name.substr(0, name.size() - kSuffix)};
  const char* suffix = name.data() + split.stem.size();
  std::from_chars(suffix + 1, suffix + 6, split.number);
  std::from_chars(suffix + 10, suffix + 15, split.count);
  return split.name() == name ? std::optional(split) : std::nullopt;
}

std::string Split::name() const {
  const auto digits = [](int64_t value) { return concat(100000 + value).substr(1); };
  return concat(stem, '-', digits(number), "-of-", digits(count), ".gguf");
}

File::File(const std::string& path) : metadata{printable(path)}, file_(path) {
  const std::string& where = metadata.where;
  if (file_.bytes(0, kMagic.size()) != kMagic) fail(where, "it is not a GGUF file", guess_kind(file_));
  Cursor cursor(file_, where);
  cursor.number<uint32_t>();
  const auto version = cursor.number<uint32_t>();
  if (version == 2U << 24U || version == 3U << 24U) fail(where, "the file is big-endian, which wick does not read");
  if (version != 2 && version != 3) fail(where, "it has version ", version, " of GGUF, and wick reads 2 and 3");
  const auto tensor_count = cursor.number<uint64_t>();
  const auto key_count = cursor.number<uint64_t>();
  if (tensor_count > kMostEntries || key_count > kMostEntries)
    fail(where, "it lists ", tensor_count, " tensors and ", key_count, " keys, of at most ", kMostEntries, " each");

  for (uint64_t i = 0; i < key_count; ++i) {
    cursor.subject = "the metadata";
    const std::string key = cursor.name();
    cursor.subject = concat("the key ", quote(key));
    if (!metadata.values.emplace(key, cursor.value()).second) fail(where, cursor.subject, " is listed twice");
  }
  for (uint64_t i = 0; i < tensor_count; ++i) tensors.push_back(cursor.tensor());
  place_tensors(tensors, metadata, cursor.position(), file_.size());
}

void File::check_readable(const TensorInfo& tensor) const {
  if (tensor.foreign_type.empty()) return;
  fail(metadata.where, "the tensor ", quote(tensor.name), " has the type ", tensor.foreign_type,
       ", and wick reads F32, F16, BF16, Q8_0, Q6_K, Q5_K, Q5_1, Q5_0, Q4_K, Q4_1, Q4_0 and IQ4_NL");
}

Tensor File::read_rows(const TensorInfo& tensor, int64_t first, int64_t count) const {
  check_readable(tensor);
  const Tensor rows = tensor.type.is_quantized() ? empty({count, tensor.row_bytes()}, kUInt8)
                                                 : empty({count, tensor.shape.back()}, tensor.type.dtype);
  file_.read(tensor.offset + first * tensor.row_bytes(), rows.nbytes(), rows.data_ptr());
  return rows;
}

void write(const std::string& path, const Metadata& metadata, const std::vector<TensorInfo>& tensors,
           const std::function<void(const TensorInfo& tensor, const Sink& sink)>& produce) {
  const int64_t alignment = alignment_of(metadata);
  const auto padding = [=](int64_t size) { return std::string(kernels::round_up(size, alignment) - size, '\0'); };
  std::string header(kMagic);
  put<uint32_t>(header, 3);
  put<uint64_t>(header, tensors.size());
  put<uint64_t>(header, metadata.values.size());
  for (const auto& [key, value] : metadata.values) {
    header += Value::text(key).bytes;
    if (value.is_list) put(header, ValueType::kArray);
    put(header, value.type);
    if (value.is_list) put(header, value.size);
    header += value.bytes;
  }
  int64_t offset = 0;
  for (const TensorInfo& tensor : tensors) {
    header += Value::text(tensor.name).bytes;
    put(header, static_cast<uint32_t>(tensor.shape.size()));
    for (size_t d = tensor.shape.size(); d-- > 0;) put<int64_t>(header, tensor.shape[d]);
    put(header, number_of(tensor.type));
    put(header, offset);
    offset += kernels::round_up(tensor.bytes(), alignment);
  }

  AtomicFile file(path);
  file.write(header + padding(std::ssize(header)));
  for (const TensorInfo& tensor : tensors) {
    int64_t written = 0;
    produce(tensor, [&](const Tensor& piece) {
      const Tensor bytes = piece.contiguous();
      file.write({static_cast<const char*>(bytes.data_ptr()), static_cast<size_t>(bytes.nbytes())});
      written += bytes.nbytes();
    });
    if (written != tensor.bytes()) fail(quote(tensor.name), "it came as ", written, " bytes, not ", tensor.bytes());
    file.write(padding(written));
  }
  file.commit();
}

}  // namespace wick::gguf
