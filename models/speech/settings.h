// What a speech model's generation_config.json says: the tokens that steer it, and those that it may not write.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "wick/data/tokenizer.h"
#include "wick/models/transcriber.h"

namespace wick::models {

// The tokens before a window's first.
struct SpeechPrompt {
  std::vector<int64_t> tokens;
  std::string language;                   // empty while it is unknown
  std::optional<size_t> language_slot{};  // which of the tokens the detected one replaces
};

struct SpeechSettings {
  // `config` is config.json, where older checkpoints have the forced tokens.
  SpeechSettings(const Json& file, const Json& config, const data::Tokenizer& tokenizer, const SpeechNetwork& network);

  // Up to the task. It throws for options that the model cannot follow.
  SpeechPrompt prompt(const TranscribeOptions& options, const data::Tokenizer& tokenizer) const;
  int64_t first_timestamp() const { return no_timestamps + 1; }

  int64_t context;
  int64_t start = 0;
  int64_t end = 0;
  int64_t no_timestamps = 0;
  std::optional<int64_t> no_speech;
  std::optional<int64_t> previous;           // it precedes a text that the window follows
  std::map<std::string, int64_t> languages;  // by their codes; empty for a model of one language
  std::map<std::string, int64_t> tasks;
  std::vector<int64_t> suppressed;
  std::vector<int64_t> suppressed_at_first;
  std::optional<int64_t> latest_first_timestamp;  // in steps

  // What a fine-tuned model does unless it is told otherwise.
  std::string language;
  std::string task;
  bool timestamps = false;
  std::vector<std::optional<int64_t>> forced;  // after the start, where nothing names a language or a task
};

}  // namespace wick::models
