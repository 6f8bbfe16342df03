// Generates text for the C API: after a prompt, or in a conversation.
#include "bindings/c/model.h"
#include "runtime/utf8.h"
#include "wick/models/chat.h"

struct wick_chat {
  std::shared_ptr<wick::c::Model> model;
  std::shared_ptr<wick::models::Chat> chat;  // which a call keeps alive, even if a callback frees the handle
};

using namespace wick;
using namespace wick::c;

namespace {

// Thrown through the generator when the callback says stop.
struct Cancelled : std::exception {};

// One call's options, and the text that it has made so far.
struct Generation {
  models::GenerateOptions settings(int64_t default_tokens) const {
    return {.max_tokens = or_default(options.max_tokens, default_tokens),
            .temperature = options.temperature,
            .top_k = options.top_k,
            .top_p = or_default(options.top_p, 1),
            .seed = options.seed,
            .stop = read_texts(options.stop, options.stop_count, "options->stop"),
            .ignore_eos = options.ignore_eos != 0};
  }

  void operator()(const models::Piece& piece) {
    all += piece.text;
    const bool stops = options.on_token != nullptr &&
                       options.on_token(options.user, *piece.token, piece.text.c_str(), piece.text.size()) != 0;
    if (piece.finish != models::Finish::kNotYet) {
      why = piece.finish == models::Finish::kStop ? WICK_FINISH_STOP : WICK_FINISH_LENGTH;
    } else if (stops) {
      throw Cancelled();
    }
  }

  void hand_over(char** text, wick_finish* finish) const {
    if (text != nullptr) *text = new_text(all);
    if (finish != nullptr) *finish = why;
  }

  wick_generate_options options;
  std::string all{};
  wick_finish why = WICK_FINISH_CANCELLED;
};

}  // namespace

wick_status wick_generate(wick_model* model, const char* prompt, const wick_generate_options* options, char** text,
                          wick_finish* finish) {
  return call([&] {
    if (text != nullptr) *text = nullptr;
    const Turn turn(model);
    Generation generation{read_sized(options)};
    const models::GenerateOptions settings = generation.settings(models::GenerateOptions().max_tokens);
    try {
      models::generate(turn->language(), {given(prompt, "prompt")}, settings, std::ref(generation));
    } catch (const Cancelled&) {  // its `why` says so
    }
    generation.hand_over(text, finish);
  });
}

wick_status wick_chat_create(wick_model* model, wick_chat** chat) {
  return call([&] {
    wick_chat*& made = result(chat, "chat");
    const Turn turn(model);
    auto conversation = std::make_shared<models::Chat>(turn->language());
    made = new wick_chat{model->model, std::move(conversation)};
  });
}

wick_status wick_chat_add(wick_chat* chat, const char* role, const char* content) {
  return call([&] {
    const Turn turn(given(chat, "chat")->model);
    given(role, "role");
    given(content, "content");
    if (!is_utf8(role) || !is_utf8(content)) fail("chat", "the message is not UTF-8");
    chat->chat->messages().push_back({role, content});
  });
}

wick_status wick_chat_reply(wick_chat* chat, const char* message, const wick_generate_options* options, char** text,
                            wick_finish* finish) {
  return call([&] {
    if (text != nullptr) *text = nullptr;
    const Turn turn(given(chat, "chat")->model);
    const std::shared_ptr<models::Chat> conversation = chat->chat;
    const std::string asked = given(message, "message");
    Generation generation{read_sized(options)};
    try {
      conversation->reply(asked, generation.settings(1024), std::ref(generation));
    } catch (const Cancelled&) {  // the user has seen this much, so it is part of the conversation
      conversation->messages().insert(conversation->messages().end(), {{"user", asked}, {"assistant", generation.all}});
    }
    generation.hand_over(text, finish);
  });
}

void wick_chat_free(wick_chat* chat) { delete chat; }
