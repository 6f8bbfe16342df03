// The commands, and the arguments that they share.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "dist/launch.h"
#include "wick/models/generation.h"
#include "wick/models/image_classifier.h"
#include "wick/models/inflector.h"
#include "wick/serve/models.h"
#include "wick/serve/onnx.h"
#include "wick/serve/server.h"
#include "wick/serve/speech.h"
#include "wick/train/images.h"
#include "wick/train/inflection.h"
#include "wick/train/lora.h"
#include "wick/train/onnx.h"

namespace wick::cli {

inline constexpr int kSuccess = 0;
inline constexpr int kFailure = 1;
inline constexpr int kBadUsage = 2;

// The command line is wrong, rather than a file or the machine.
class UsageError : public Error {
 public:
  using Error::Error;
};

// What the flags of all commands are parsed into.
struct Arguments {
  bool json = false;
  std::optional<int64_t> memory_limit;
  Device device;
  bool names_gpu = false;  // by its index
  std::string profile_path;
  bool detect_anomaly = false;

  std::string train_path;
  std::string dev_path;
  train::FitOptions fit;
  train::InflectionOptions inflection;
  train::ImageOptions images;
  train::LoraOptions lora;
  train::OnnxOptions onnx;

  std::string model;
  std::string data_path;
  std::vector<std::string> inputs;
  models::DecodeOptions decode;
  std::string labels_path;
  std::optional<int64_t> top;
  std::optional<int64_t> max_length;
  data::TextColumns columns;

  std::string adapter;
  std::optional<WeightType> weights;
  std::optional<DType> kv_cache;
  std::optional<int64_t> window;
  std::vector<std::string> prompts;
  models::GenerateOptions generate;
  std::optional<double> temperature;
  bool asks_for_sampling = false;

  serve::ServerOptions server;
  serve::LanguageOptions language;
  serve::SpeechOptions speech;
  serve::OnnxOptions onnx_serving;
  bool verbose = false;

  dist::LaunchOptions launch;
};

// "-" stands for standard input.
inline std::string input_path(const std::string& path) { return path == "-" ? "/dev/stdin" : path; }

// Under a launcher: takes this rank's GPU and share of the cores, meets the others, and keeps all but rank 0 quiet.
void join_job(Arguments& arguments);

class Command;
// Adds all commands, each through the function that stands beside it. Their flags are parsed into `arguments`.
void declare_commands(Command& wick, Arguments& arguments);
void declare_info(Command& parent, Arguments& arguments);
void declare_inspect(Command& parent, Arguments& arguments);
void declare_train_inflection(Command& parent, Arguments& arguments);
void declare_train_images(Command& parent, Arguments& arguments);
void declare_train_text(Command& parent, Arguments& arguments);
void declare_train_lora(Command& parent, Arguments& arguments);
void declare_train_onnx(Command& parent, Arguments& arguments);
void declare_export_adapter(Command& parent, Arguments& arguments);
void declare_eval(Command& parent, Arguments& arguments);
void declare_predict(Command& parent, Arguments& arguments);
void declare_embed(Command& parent, Arguments& arguments);
void declare_rerank(Command& parent, Arguments& arguments);
void declare_generate(Command& parent, Arguments& arguments);
void declare_chat(Command& parent, Arguments& arguments);
void declare_tokenize(Command& parent, Arguments& arguments);
void declare_quantize(Command& parent, Arguments& arguments);
void declare_transcribe(Command& parent, Arguments& arguments);
void declare_run(Command& parent, Arguments& arguments);
void declare_serve(Command& parent, Arguments& arguments);
void declare_launch(Command& parent, Arguments& arguments);

// What `wick predict` does with each kind of model.
void predict(models::Inflector& model, const Arguments& arguments);
void predict(models::ImageClassifier& model, const Arguments& arguments);
void predict(models::TextEncoder& model, const Arguments& arguments);
void predict(models::Transcriber& model, const Arguments& arguments);
void predict(models::LanguageModel& model, const Arguments& arguments);

}  // namespace wick::cli
