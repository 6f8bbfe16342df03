// The C API's conversations.
#include "wick/models/chat.h"

#include "bindings/c/model.h"
#include "runtime/utf8.h"

struct wick_chat {
  std::shared_ptr<wick::c::Model> model;
  std::shared_ptr<wick::models::Chat> chat;  // which a call keeps alive, even if a callback frees the handle
};

using namespace wick;
using namespace wick::c;

namespace {

// Thrown through Chat::reply() when the callback says stop.
struct Cancelled : std::exception {};

}  // namespace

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
    const wick_generate_options own = read_sized(options);
    const models::GenerateOptions settings{.max_tokens = or_default(own.max_tokens, 1024),
                                           .temperature = own.temperature,
                                           .top_k = own.top_k,
                                           .top_p = or_default(own.top_p, 1),
                                           .seed = own.seed,
                                           .stop = read_texts(own.stop, own.stop_count, "options->stop"),
                                           .ignore_eos = own.ignore_eos != 0};

    std::string all;
    wick_finish why = WICK_FINISH_CANCELLED;
    try {
      conversation->reply(asked, settings, [&](const models::Piece& piece) {
        all += piece.text;
        const bool stops =
            own.on_token != nullptr && own.on_token(own.user, *piece.token, piece.text.c_str(), piece.text.size()) != 0;
        if (piece.finish != models::Finish::kNotYet) {
          why = piece.finish == models::Finish::kStop ? WICK_FINISH_STOP : WICK_FINISH_LENGTH;
        } else if (stops) {
          throw Cancelled();
        }
      });
    } catch (const Cancelled&) {  // the user has seen this much, so it is part of the conversation
      conversation->messages().insert(conversation->messages().end(), {{"user", asked}, {"assistant", all}});
    }
    if (text != nullptr) *text = new_text(all);
    if (finish != nullptr) *finish = why;
  });
}

void wick_chat_free(wick_chat* chat) { delete chat; }
