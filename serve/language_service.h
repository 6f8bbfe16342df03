// A language model as a Deployable. Unlike others it takes many calls at once, and batches them itself.
#pragma once

#include <set>

#include "models/language/generation_checks.h"
#include "serve/engine.h"
#include "serve/specs.h"

namespace wick::serve {

using models::kMostBytesPerToken;
inline constexpr int64_t kMostStops = 16;

// Text, or the ids of its tokens.
struct PromptText {
  std::string text{};
  std::optional<std::vector<int64_t>> tokens{};
};

struct GenerateRequest {
  std::vector<PromptText> prompts;
  std::optional<data::Conversation> chat{};           // in place of those
  std::string cache_partition{};                      // chats share cached messages only within one
  models::GenerateOptions options{.max_tokens = 16};  // sequence i draws with seed + i
  bool exact_length = false;                          // whether max_tokens was asked for, and so must fit the context
  int64_t copies = 1;                                 // of each prompt
  bool streamed = false;
};

class LanguageService final : public Deployable {
 public:
  struct Running {
    std::unique_ptr<Engine::Ticket> ticket;
    int64_t sequences = 0;
    int64_t prompt_tokens = 0;
  };

  LanguageService(models::LanguageModel model, const LanguageOptions& options);

  std::vector<TensorSpec> inputs() const override;
  std::vector<TensorSpec> outputs() const override;
  Values infer(const Values& values) override;
  Values infer(const Values& values, const IsGone& is_gone, int64_t max_queue);

  // With an empty name, the model as it was deployed.
  std::optional<AdapterSource> find_adapter(const std::string& name) const;
  std::vector<std::string> adapter_names() const;
  void load_adapter(const std::string& name, const std::string& path, bool replace, const IsGone& is_gone,
                    int64_t max_queue);
  // Whether there was one to unload.
  bool unload_adapter(const std::string& name);

  // Tokenizes and checks a request on the caller's thread, and queues it.
  Running start(const GenerateRequest& request, const AdapterSource& adapter, int64_t max_queue);

  const data::Tokenizer& tokenizer() const { return tokenizer_; }
  int64_t context() const { return config_.context; }
  Metrics& metrics() { return metrics_; }

 private:
  std::vector<int64_t> tokens_of(const PromptText& prompt) const;
  std::vector<int64_t> tokens_of(const data::Conversation& chat) const;

  models::LanguageModel model_;  // for its chat template alone, since the engine's thread runs it
  data::Tokenizer tokenizer_;
  models::LanguageModelConfig config_;
  std::string default_adapter_;
  std::vector<std::string> own_adapters_;
  AdapterFolder folder_;
  Metrics metrics_;
  Engine engine_;
};

}  // namespace wick::serve
