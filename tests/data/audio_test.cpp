// Reading recordings: formats, rates, channels, damage and limits. libsndfile writes the files.
#include "wick/data/audio.h"

#include "data/audio/libraries.h"
#include "data/audio/log_mel.h"
#include "tests/support/check.h"
#include "tests/support/speech.h"
#include "tests/support/temp_dir.h"

namespace wick::test {
namespace {

using data::Audio;

constexpr int kWav = SF_FORMAT_WAV | SF_FORMAT_PCM_16;
constexpr int kFloatWav = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
constexpr int kFlac = SF_FORMAT_FLAC | SF_FORMAT_PCM_16;
constexpr int kVorbis = SF_FORMAT_OGG | SF_FORMAT_VORBIS;
constexpr int kOpus = SF_FORMAT_OGG | SF_FORMAT_OPUS;

struct Writer : data::Sndfile {
  using Sndfile::Sndfile;
  WICK_AUDIO_FUNCTION(sf_open);
  WICK_AUDIO_FUNCTION(sf_writef_float);
};

std::string encoded(const Tensor& samples, int rate, int format) {
  static const Writer library("libsndfile", 1, "writing audio");
  const TempDir folder;
  SF_INFO info{
      .samplerate = rate, .channels = samples.dim() == 1 ? 1 : static_cast<int>(samples.size(1)), .format = format};
  SNDFILE* file = library.sf_open(folder.path("sound").c_str(), SFM_WRITE, &info);
  REQUIRE(file != nullptr);
  library.sf_writef_float(file, samples.contiguous().data_ptr<float>(), samples.size(0));
  library.sf_close(file);
  return read_file(folder.path("sound"));
}

void check_refused(const std::string& bytes, std::string_view part, const data::SampleOptions& options = {},
                   int line = __builtin_LINE()) {
  check_throws([&] { Audio::decode(bytes).samples(options); }, part, __FILE__, line);
}

TEST_CASE("each audio format gives the mean of its channels at the rate that is asked for") {
  struct Case {
    int format;
    int rate;
    double error;
  };
  for (const auto& [format, rate, error] :
       {Case{kWav, 16000, 1e-4}, Case{kWav, 8000, 1e-4}, Case{kFloatWav, 44100, 1e-4}, Case{kFlac, 96000, 1e-4},
        Case{SF_FORMAT_WAVEX | SF_FORMAT_PCM_24, 22050, 1e-4}, Case{SF_FORMAT_RF64 | SF_FORMAT_PCM_U8, 16000, 1e-2},
        Case{kVorbis, 32000, 0.05}, Case{kOpus, 48000, 0.05}}) {
    CAPTURE(format);
    const Tensor wave = tone(440, rate, rate / 2);
    const std::string bytes = encoded(stack({wave * 1.5, wave * 0.5}, 1), rate, format);
    const Tensor samples = Audio::decode(bytes).samples();
    REQUIRE(samples.sizes() == Shape{8000});
    check_close(samples.slice(0, 1000, 7000), tone(440, 16000, 7000).slice(0, 1000), 0, error);
    const TempDir folder;
    check_close(Audio::open(folder.write("any name", bytes)).samples(), samples, 0, 0);
  }
}

TEST_CASE("resampling drops what the new rate cannot hold, over many pieces") {
  const Tensor mixed = tone(1000, 48000, 96000) + tone(15000, 48000, 96000);
  check_close(Audio(mixed, 48000).samples().slice(0, 500, 31500), tone(1000, 16000, 31500).slice(0, 500), 0, 1e-4);
  CHECK(Audio(zeros(3000), 1000).samples().numel() == 48000);
}

TEST_CASE("audio without samples is empty, and so is no error") {
  for (const int rate : {16000, 44100}) CHECK(Audio::decode(encoded(zeros(0), rate, kWav)).samples().numel() == 0);
  CHECK(Audio(zeros(0), 8000).samples().numel() == 0);
}

TEST_CASE("audio that is cut short or damaged is an error") {
  manual_seed(1);
  const Tensor noise = randn(48000) / 8;
  for (const int format : {kWav, kFlac, kVorbis, kOpus}) {
    CAPTURE(format);
    std::string bytes = encoded(noise, 16000, format);
    check_refused(bytes.substr(0, bytes.size() * 2 / 3), "cut short");
    check_refused(bytes.substr(0, 20), "audio: the file is");
    if (format == kWav) continue;  // it has no checksums
    bytes.replace(bytes.size() * 3 / 5, 8, "damaged!");
    check_refused(bytes, "damaged");
  }
  const std::string ogg = encoded(noise, 16000, kVorbis);
  check_refused(ogg + ogg, "several streams");
  check_refused("", "the file is empty");
  check_refused("Some text, and no sound.", "wick reads WAV, FLAC and Ogg");
  check_refused(std::string("\0\0\0\x20"
                            "ftypM4A ",
                            12),
                "MP4 or M4A");
  check_refused("\xFF\xFB\x90", "MP3");
  check_throws([] { Audio::open("tests/none.wav"); }, "tests/none.wav");
}

TEST_CASE("a WAV that was written to a pipe is read to its end, and one that was never closed is an error") {
  const std::string whole = encoded(tone(440, 16000, 4000), 16000, kWav);
  const auto with_sizes = [&](const std::string& size) {
    return std::string(whole).replace(4, 4, size).replace(40, 4, size);
  };
  check_close(Audio::decode(with_sizes("\xFF\xFF\xFF\xFF")).samples(), Audio::decode(whole).samples(), 0, 0);
  check_refused(with_sizes(std::string(4, '\0')), "not finished");
}

TEST_CASE("samples must be finite floats in a known layout") {
  for (const double bad : {std::nan(""), HUGE_VAL}) {
    const Tensor samples = zeros(100);
    samples[70].fill_(bad);
    check_refused(encoded(samples, 16000, kFloatWav), "frame 70 is not finite");
    check_throws([&] { Audio(samples, 16000).samples(); }, "frame 70 is not finite");
  }
  check_throws([] { Audio(zeros(4, kInt32), 16000); }, "floats");
  check_throws([] { Audio(zeros({2, 16000}), 16000); }, "[frames, channels]");
  check_throws([] { Audio(zeros(4), 16); }, "sample rate");
}

TEST_CASE("the length limit holds for what a small file unpacks to, whatever its header says") {
  std::string flac = encoded(zeros(160000), 16000, kFlac);
  REQUIRE(flac.size() < 2000);
  CHECK(Audio::decode(flac).samples({.max_seconds = 10}).numel() == 160000);
  check_refused(flac, "longer than the limit of 9 seconds", {.max_seconds = 9});
  flac.replace(22, 4, 4, '\0');  // the count of frames, which is then unknown
  CHECK(Audio::decode(flac).samples().numel() == 160000);
  check_refused(flac, "longer than the limit of 9 seconds", {.max_seconds = 9});
  check_refused(encoded(zeros({48000, 8}), 96000, kFlac), "8 channels at 96000 Hz", {.max_seconds = 1});
}

TEST_CASE("log-mel features are Transformers', in stretches of any length") {
  const Tensor expected = safetensors::load("tests/fixtures/speech/results.safetensors").tensors.at("features");
  const data::LogMel mel(16000, 400, 160, 16, 8000);
  for (const int64_t stretch : {7, 250, 600}) {
    data::LogMelReader reader(mel, Audio::open(kChirps), 10, 200);
    std::vector<Tensor> parts;
    while (parts.emplace_back(reader.read(stretch)).size(0) > 0) {
    }
    const Tensor levels = cat(parts);
    check_close((clamp(levels, amax(levels).item<double>() - 8) + 4) / 4, expected, 0, 2e-4);
  }
}

}  // namespace
}  // namespace wick::test
