// The messages of a roll call, and whom each kind of silence is blamed on.
#include "dist/roll_call.h"

#include <algorithm>

#include "dist/parts.h"
#include "runtime/fail.h"
#include "runtime/quote.h"

namespace wick::dist {
namespace {

// How long a rank that is well may take to speak up, when it is known that something is wrong.
constexpr double kGraceSeconds = 3;

}  // namespace

RollCall::RollCall(const GroupOptions& options) : rank_(options.rank), timeout_(options.timeout_seconds) {
  Rendezvous met = meet(options);
  address_ = std::move(met.address);
  links_ = std::move(met.links);
  heard_.resize(links_.size());
}

void RollCall::announce(const std::string& reason) {
  for (const Link& link : links_) link.send({Kind::kFailed, reason}, Clock::now());
  throw GroupFailure{reason};
}

void RollCall::listen_to_all() {
  for (size_t rank = 1; rank < links_.size(); ++rank) {
    std::optional<Message>& heard = heard_[rank];
    while (std::optional<Message> message = links_[rank].take()) {
      if (message->kind == Kind::kFailed) announce(printable_lines(message->text));
      heard = std::move(message);
    }
    if (!links_[rank].is_open() && !(heard && heard->kind == Kind::kLeaving))
      announce(concat("rank ", rank, " has ended, or its host is cut off"));
  }
}

// Gives the ranks that have not been heard from in time.
std::vector<int> RollCall::await_all(double seconds) {
  for (Deadline deadline = in_seconds(seconds);;) {
    listen_to_all();
    std::vector<int> silent;
    std::vector<int> watched;
    for (int rank = 1; rank < std::ssize(links_); ++rank) {
      watched.push_back(links_[rank].socket().get());
      if (!heard_[rank]) silent.push_back(rank);
      if (heard_[rank] && heard_[rank]->kind == Kind::kBroken) deadline = std::min(deadline, in_seconds(kGraceSeconds));
    }
    if (silent.empty() || !await_any(watched, deadline)) return silent;
  }
}

// Gives nothing if rank 0 is silent. Once it says that it is waiting too, its own timeout is the one that counts.
std::optional<Message> RollCall::await_answer(double seconds) {
  std::optional<Message> answer = heard_[0] ? std::exchange(heard_[0], {}) : links_[0].receive(in_seconds(seconds));
  if (answer && answer->kind == Kind::kWaiting) answer = links_[0].receive(in_seconds(timeout_ + 2 * kGraceSeconds));
  if (answer && answer->kind == Kind::kFailed) throw GroupFailure{printable_lines(answer->text)};
  if (answer && answer->kind == Kind::kLeaving) throw GroupFailure{"rank 0 has left the group"};
  if (!links_[0].is_open()) throw GroupFailure{"rank 0 has ended, or its host is cut off"};
  return answer;
}

std::vector<std::string> RollCall::gather(const std::string& call, const std::string& bytes) {
  const Deadline deadline = in_seconds(timeout_);
  const auto late = [&](const std::vector<int>& ranks) {
    return concat(name_ranks(ranks), " did not come to ", call, " within ", timeout_, " s, which is the timeout");
  };
  if (rank_ != 0) {
    links_[0].send({Kind::kHere, join_parts({call, bytes})}, deadline);
    const std::optional<Message> answer = await_answer(timeout_);
    if (!answer) announce(late({0}));
    return split_parts(answer->text);
  }

  const double moment = std::min(timeout_ / 10, 0.1);
  if (!await_all(moment).empty()) {
    for (const Link& link : links_) link.send({Kind::kWaiting}, deadline);
    if (const std::vector<int> silent = await_all(timeout_ - moment); !silent.empty()) {
      // One that is only waiting for another in the last collective gives that up about now.
      const std::vector<int> still = silent.size() > 1 ? await_all(kGraceSeconds) : silent;
      announce(late(still.empty() ? silent : still));
    }
  }
  std::vector<std::string> all = {bytes};
  for (size_t rank = 1; rank < links_.size(); ++rank) {
    const Message message = heard_[rank].value_or(Message());
    heard_[rank].reset();
    if (message.kind == Kind::kLeaving) announce(concat("rank ", rank, " has left the group, but rank 0 calls ", call));
    if (message.kind != Kind::kHere)
      announce(concat("a collective broke off on rank ", rank, ": ", printable(message.text)));
    const std::vector<std::string> parts = split_parts(message.text);
    if (parts.at(0) != call)
      announce(concat("rank ", rank, " calls ", printable(parts[0]), ", but rank 0 calls ", call));
    all.push_back(parts.at(1));
  }
  const Message answer{Kind::kGo, join_parts(all)};
  for (const Link& link : links_) link.send(answer, in_seconds(timeout_));
  return all;
}

void RollCall::check() {
  if (rank_ == 0) return listen_to_all();
  std::optional<Message>& heard = heard_[0];
  while (std::optional<Message> message = links_[0].take()) heard = std::move(message);
  if (heard ? heard->kind == Kind::kFailed : !links_[0].is_open()) await_answer(0);
}

void RollCall::watch_until(int descriptor) {
  while (!await_any({descriptor}, Clock::now())) {
    std::vector<int> watched = {descriptor};
    if (rank_ == 0) {
      listen_to_all();
      for (const Link& link : links_) watched.push_back(link.socket().get());
    }
    await_any(watched, in_seconds(timeout_));
  }
}

void RollCall::blame(const std::string& cause) {
  if (rank_ != 0) {
    links_[0].send({Kind::kBroken, cause}, in_seconds(kGraceSeconds));
    await_answer(2 * kGraceSeconds);
    announce("rank 0 does not answer, after a collective broke off: " + cause);
  }
  const std::vector<int> silent = await_all(kGraceSeconds);
  announce(
      concat(silent.empty() ? "" : name_ranks(silent) + " did not answer, after ", "a collective broke off: ", cause));
}

void RollCall::leave() noexcept {
  try {
    if (rank_ == 0) await_all(kGraceSeconds);
    for (const Link& link : links_) link.send({Kind::kLeaving}, Clock::now());
    if (rank_ != 0) await_answer(kGraceSeconds);
  } catch (...) {
    // The others have left too.
  }
}

}  // namespace wick::dist
