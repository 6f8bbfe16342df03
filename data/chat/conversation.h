// The shape of a conversation in JSON.
#pragma once

#include "wick/data/chat_template.h"

namespace wick::data {

inline constexpr std::string_view kConversationFields[] = {"messages", "tools", "documents", "chat_template_kwargs"};

// From those fields of a saved request or of a line of training data.
Conversation conversation_in(const Json& record);

// The items of a list of messages. Whatever is wrong with them is an InvalidChat.
std::vector<Json> checked_messages(const Json& messages);

}  // namespace wick::data
