// Rank 0 listens until all have said hello. The others try again and again, since they may have started first.
#include "dist/rendezvous.h"

#include <sys/socket.h>

#include <filesystem>
#include <list>
#include <random>
#include <sstream>
#include <thread>

#include "runtime/fail.h"
#include "runtime/file.h"
#include "runtime/quote.h"

namespace wick::dist {
namespace {

constexpr const char* kWhere = "ProcessGroup";
constexpr const char* kProtocol = "wick-group-1";
constexpr double kAttemptSeconds = 5;
constexpr double kQuietSeconds = 5;
constexpr size_t kMostStrangers = 512;

// Where rank 0 is. The token keeps a file that an earlier job has left from leading into another job.
struct Notice {
  Endpoint endpoint;
  uint64_t token = 0;
};

std::string notice_path(const GroupOptions& options) { return options.folder + "/wick-rank-0"; }

Notice read_notice(const GroupOptions& options) {
  if (options.folder.empty()) return {{options.master_address, options.master_port}};
  Notice notice;
  std::istringstream(read_file(notice_path(options), 1024)) >> notice.endpoint.host >> notice.endpoint.port >>
      notice.token;
  if (notice.endpoint.port == 0) fail(printable(notice_path(options)), "it names no address and port");
  return notice;
}

// Says once whom a rank is waiting for, since a wrong address or size would look like a hang until the timeout.
class Reminder {
 public:
  explicit Reminder(const GroupOptions& options) : options_(options) {}

  Deadline due() const { return due_; }
  void remind(const std::string& whom) {
    if (Clock::now() < due_) return;
    due_ = Deadline::max();
    if (options_.on_note)
      options_.on_note(
          concat("rank ", options_.rank, " is waiting for ", whom, ", for up to ", options_.timeout_seconds, " s"));
  }

 private:
  const GroupOptions& options_;
  Deadline due_ = in_seconds(kQuietSeconds);
};

Rendezvous join(const GroupOptions& options, Deadline deadline) {
  Reminder reminder(options);
  for (std::string cause;; std::this_thread::sleep_for(std::chrono::milliseconds(10))) {
    Notice notice;
    try {
      notice = read_notice(options);
    } catch (const Error& error) {
      cause = error.what();
    }
    const Deadline attempt = in_seconds(std::min(kAttemptSeconds, options.timeout_seconds));
    Link link = notice.endpoint.port == 0 ? Link() : Link::connect(notice.endpoint, attempt, cause);
    if (link.is_open()) {
      link.send({Kind::kHello,
                 concat(kProtocol, " ", notice.token, " ", options.rank, " ", options.world_size, " ", options.job_id)},
                attempt);
      const std::optional<Message> answer = link.receive(options.folder.empty() ? deadline : attempt);
      if (answer && answer->kind == Kind::kFailed) fail(kWhere, printable(answer->text));
      if (answer && answer->kind == Kind::kWelcome) {
        Rendezvous met{.address = own_end(link.socket()).host};
        met.links.push_back(std::move(link));
        return met;
      }
      cause = "what listens there does not answer as this job's rank 0";
    }
    const std::string place = options.folder.empty() ? notice.endpoint.text() : printable(options.folder);
    if (Clock::now() >= deadline)
      fail(kWhere, "rank 0 was not found at ", place, " within ", options.timeout_seconds, " s: ", cause);
    reminder.remind(concat("rank 0 at ", place, " (", cause, ")"));
  }
}

class Host {
 public:
  explicit Host(const GroupOptions& options)
      : options_(options),
        socket_(listen_at({options.master_address, options.folder.empty() ? options.master_port : 0})),
        notice_{own_end(socket_)},
        links_(options.world_size) {
    if (options.folder.empty()) return;
    if (notice_.endpoint.host == "0.0.0.0" || notice_.endpoint.host == "::")
      fail(kWhere, "a folder must name one address of rank 0, not all");
    notice_.token = std::random_device()();
    std::error_code reported_below;
    std::filesystem::create_directories(options.folder, reported_below);
    write_file(notice_path(options),
               concat(notice_.endpoint.host, " ", notice_.endpoint.port, " ", notice_.token, "\n"));
  }
  ~Host() {
    try {
      if (!options_.folder.empty() && read_notice(options_).token == notice_.token)
        unlink(notice_path(options_).c_str());
    } catch (const std::exception&) {
      // Another job has replaced or removed it.
    }
  }
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  Rendezvous gather(Deadline deadline) {
    for (Reminder reminder(options_); !missing().empty();) {
      reminder.remind(concat(name_ranks(missing()), " at ", notice_.endpoint.text()));
      std::vector<int> watched = {socket_.get()};
      for (const Link& link : strangers_) watched.push_back(link.socket().get());
      await_any(watched, std::min(deadline, reminder.due()));
      if (Clock::now() >= deadline) {
        give_up(concat(name_ranks(missing()), " did not connect to ", notice_.endpoint.text(), " within ",
                       options_.timeout_seconds, " s"));
      }
      if (Descriptor client{accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC)}) {
        strangers_.emplace_back(std::move(client));
      } else if (errno == EMFILE || errno == ENFILE) {
        give_up("rank 0 cannot accept more ranks: " + system_error_text());
      }
      for (Link& link : strangers_) hear(link);
      strangers_.remove_if([](const Link& link) { return !link.is_open(); });
      if (strangers_.size() > kMostStrangers) strangers_.pop_front();
    }
    // If it listened on all addresses, the one that a rank on another host has reached it by is the one to use.
    Endpoint own = own_end(links_[1].socket());
    for (size_t rank = 2; rank < links_.size() && own.is_loopback(); ++rank) own = own_end(links_[rank].socket());
    return {std::move(links_), own.host};
  }

 private:
  std::vector<int> missing() const {
    std::vector<int> ranks;
    for (int rank = 1; rank < options_.world_size; ++rank) {
      if (!links_[rank].is_open()) ranks.push_back(rank);
    }
    return ranks;
  }

  // Whatever is not a rank of this job is dropped.
  void hear(Link& link) {
    const std::optional<Message> hello = link.take();
    if (!hello) return;
    std::string protocol;
    uint64_t token = 0;
    int rank = 0;
    int size = 0;
    std::string job_id;
    std::istringstream words(hello->text);
    std::getline((words >> protocol >> token >> rank >> size).ignore(), job_id, '\0');
    if (hello->kind != Kind::kHello || protocol != kProtocol || token != notice_.token || rank < 1 || rank >= size) {
      link = {};
      return;
    }
    if (job_id != options_.job_id) {
      link.send({Kind::kFailed,
                 "another job is meeting at " + notice_.endpoint.text() + "; give each its own port or folder"},
                Clock::now());
      link = {};
      return;
    }
    if (size != options_.world_size)
      give_up(concat("rank ", rank, " has a world size of ", size, ", but rank 0 one of ", options_.world_size));
    if (links_[rank].is_open()) give_up(concat("two processes say that they are rank ", rank));
    link.send({Kind::kWelcome}, in_seconds(kAttemptSeconds));
    links_[rank] = std::exchange(link, {});
  }

  [[noreturn]] void give_up(const std::string& reason) const {
    for (const Link& link : links_) link.send({Kind::kFailed, reason}, Clock::now());
    for (const Link& link : strangers_) link.send({Kind::kFailed, reason}, Clock::now());
    fail(kWhere, reason);
  }

  const GroupOptions& options_;
  Descriptor socket_;
  Notice notice_;
  std::vector<Link> links_;
  std::list<Link> strangers_;  // who have not yet said who they are
};

}  // namespace

Rendezvous meet(const GroupOptions& options) {
  if (options.world_size == 1) return {std::vector<Link>(1), "127.0.0.1"};
  const Deadline deadline = in_seconds(options.timeout_seconds);
  return options.rank == 0 ? Host(options).gather(deadline) : join(options, deadline);
}

std::string name_ranks(const std::vector<int>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < ranks.size(); ++i)
    text += concat(i == 0 ? "" : i + 1 == ranks.size() ? " and " : ", ", ranks[i]);
  return text;
}

}  // namespace wick::dist
