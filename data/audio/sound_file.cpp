// Feeds libsndfile from a file or from memory, and notices the losses that it would pass over.
#include "data/audio/sound_file.h"

#include <algorithm>
#include <mutex>

#include "runtime/quote.h"

namespace wick::data {
namespace {

constexpr const char* kFormats = "wick reads WAV, FLAC and Ogg (Vorbis or Opus)";
constexpr int64_t kUnknownWavSize = 0x7FFF0000;  // a program that writes to a pipe puts this or more in the header
constexpr int64_t kWavSlack = 64;                // some count the header wrongly
constexpr int64_t kLargestEmptyWav = 4096;
constexpr int64_t kOggHeader = 27;

int64_t byte_at(std::string_view bytes, size_t place) { return static_cast<unsigned char>(bytes[place]); }

// The usual name of a format that people will try, or nothing.
const char* other_format(std::string_view start) {
  if (start.substr(4, 4) == "ftyp") return "MP4 or M4A";
  if (start.starts_with("\x1A\x45\xDF\xA3")) return "WebM or Matroska";
  if (start.starts_with("FORM")) return "AIFF";
  return byte_at(start, 0) == 0xFF && byte_at(start, 1) >= 0xE0 ? "MP3 or AAC" : nullptr;
}

}  // namespace

SoundFile::SoundFile(const Audio::Source& source) : source_(source), where_(printable(source.name)) {
  size_ = source.bytes ? std::ssize(*source.bytes) : file_.emplace(source.name).size();
  check_container();
  open();
  if ((info_.format & SF_FORMAT_TYPEMASK) != SF_FORMAT_OGG && info_.frames == 0 && size_ > kLargestEmptyWav)
    fail(where_, "the header says that there is no sound, but the file has ", size_, " bytes: it was not finished");
}

std::string SoundFile::bytes(int64_t offset, int64_t count) const {
  if (offset >= size_) return {};
  return file_ ? file_->bytes(offset, count) : source_.bytes->substr(offset, count);
}

// libsndfile knows two dozen more formats. Some of their readers print, and some look for further files.
void SoundFile::check_container() const {
  if (size_ == 0) fail(where_, "the file is empty");
  std::string start = bytes(0, 12);
  if (start.size() == 12 && start.starts_with("ID3")) {
    int64_t tag = 0;
    for (size_t i = 6; i < 10; ++i) tag = tag << 7 | byte_at(start, i);
    if (bytes(10 + tag, 4) == "fLaC") return;
    fail(where_, "this is MP3 or AAC; ", kFormats);
  }
  start.resize(12);
  if (start.starts_with("OggS")) return check_ogg_pages();
  if (start.starts_with("fLaC") || start.starts_with("RF64") || start.starts_with("RIFX")) return;
  if (!start.starts_with("RIFF") || !start.ends_with("WAVE")) {
    const char* other = other_format(start);
    fail(where_, other != nullptr ? concat("this is ", other) : "this is no audio of a known format", "; ", kFormats);
  }
  int64_t declared = 8;
  for (size_t i = 0; i < 4; ++i) declared += byte_at(start, 4 + i) << (8 * i);
  if (declared < kUnknownWavSize && declared > size_ + kWavSlack)
    fail(where_, "the file is cut short: it has ", size_, " of its ", declared, " bytes");
}

// libsndfile ends without a word at a page that is cut off, and at the second of two files that were joined.
void SoundFile::check_ogg_pages() const {
  constexpr int64_t kFirstPage = 2;
  constexpr int64_t kLastPage = 4;
  bool has_ended = false;
  for (int64_t at = 0; at < size_;) {
    const std::string page = bytes(at, kOggHeader + 255);
    if (!page.starts_with("OggS")) {
      if (has_ended) return;  // a tag
      fail(where_, "the file is damaged at byte ", at);
    }
    const int64_t table_end = kOggHeader + (std::ssize(page) < kOggHeader ? 0 : byte_at(page, kOggHeader - 1));
    int64_t end = at + table_end;
    for (int64_t i = kOggHeader; i < std::min(table_end, std::ssize(page)); ++i) end += byte_at(page, i);
    if (end > size_) fail(where_, "the file is cut short, in the page at byte ", at);
    if (at > 0 && (byte_at(page, 5) & kFirstPage) != 0) fail(where_, "the file holds several streams: split it");
    has_ended = (byte_at(page, 5) & kLastPage) != 0;
    at = end;
  }
}

void SoundFile::open() {
  SF_VIRTUAL_IO access = {
      .get_filelen = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->size_; },
      .seek = [](sf_count_t offset, int whence, void* self) -> sf_count_t {
        SoundFile& file = *static_cast<SoundFile*>(self);
        const int64_t base = whence == SEEK_SET ? 0 : whence == SEEK_CUR ? file.position_ : file.size_;
        if (offset < -base || offset > INT64_MAX - base) return -1;
        return file.position_ = base + offset;
      },
      .read = [](void* into, sf_count_t count, void* self) -> sf_count_t {
        SoundFile& file = *static_cast<SoundFile*>(self);
        try {
          const std::string part = file.bytes(file.position_, std::max<int64_t>(count, 0));
          file.position_ += std::ssize(part);
          return static_cast<sf_count_t>(part.copy(static_cast<char*>(into), part.size()));
        } catch (...) {
          file.failure_ = std::current_exception();
          return 0;
        }
      },
      .tell = [](void* self) -> sf_count_t { return static_cast<SoundFile*>(self)->position_; }};

  static std::mutex opening;  // why an open failed is a global of the library's
  const std::lock_guard lock(opening);
  handle_ = {sndfile().sf_open_virtual(&access, SFM_READ, &info_, this), sndfile().sf_close};
  if (failure_) std::rethrow_exception(failure_);
  if (!handle_) fail(where_, "the file is damaged, or of a kind that cannot be read: ", sndfile().sf_strerror(nullptr));
}

int64_t SoundFile::read(float* into, int64_t count) {
  const int64_t given = sndfile().sf_readf_float(handle_.get(), into, count);
  if (failure_) std::rethrow_exception(failure_);
  frames_read_ += given;
  if (sndfile().sf_error(handle_.get()) != SF_ERR_NO_ERROR)
    fail(where_, "the file is damaged or cut short: ", sndfile().sf_strerror(handle_.get()));
  if (given == 0 && frames_read_ < frames())
    fail(where_, "the file is damaged or cut short: it has ", frames_read_, " of its ", frames(), " frames");
  return given;
}

}  // namespace wick::data
