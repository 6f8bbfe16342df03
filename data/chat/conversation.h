// The shape of a conversation in JSON.
#pragma once

#include "wick/data/chat_template.h"

namespace wick::data {

inline constexpr std::string_view kConversationFields[] = {"messages", "tools", "documents", "chat_template_kwargs"};

// Templates build markers from roles, as in '<|' + role + '|>'. Any other role is the caller's text, or "end" would do.
inline constexpr std::string_view kRoles[] = {"system",   "developer", "user",    "assistant",  "model",
                                              "function", "tool",      "ipython", "observation"};

// From those fields of a saved request or of a line of training data.
Conversation conversation_in(const Json& record);

// The items of a list of messages. Whatever is wrong with them is an InvalidChat.
std::vector<Json> checked_messages(const Json& messages);

// Refuses a role such as "Assistant", which a template would take for one of no meaning. It is for what people save.
void check_role_spellings(const std::vector<Json>& messages);

// The messages with each list of text parts as one string, a line for each part. Nothing if there is no such list.
std::optional<std::vector<Json>> with_joined_parts(std::vector<Json> messages);

}  // namespace wick::data
