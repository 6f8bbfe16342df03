// Five retries, after pauses of 1, 2, 4, 8 and 8 seconds, or after the time that the server asks for.
#include "formats/hub/retries.h"

#include <algorithm>
#include <charconv>
#include <chrono>
#include <thread>

#include "runtime/fail.h"

namespace wick::hub {
namespace {

constexpr int kMostRetries = 5;
constexpr int kLargestFactor = 8;
constexpr double kLongestWait = 600;  // twice the window of the Hub's rate limits

// Negative if the server does not say.
double seconds_asked_for(const Response& response) {
  // RateLimit: "resolvers";r=0;t=55 says that no requests remain for 55 seconds, rounded down.
  std::string limit = response.header("ratelimit");
  std::erase(limit, ' ');
  constexpr std::string_view kUsedUp = ";r=0;t=";
  if (const size_t at = limit.find(kUsedUp); response.status == 429 && at != std::string::npos) {
    unsigned seconds = 0;
    std::from_chars(limit.data() + at + kUsedUp.size(), limit.data() + limit.size(), seconds);
    return seconds + 1.0;
  }
  return static_cast<double>(response.number("retry-after"));
}

}  // namespace

bool Retries::wait(const std::string& problem, const Response& response) {
  const double asked = seconds_asked_for(response);
  if (count_ == kMostRetries || asked > kLongestWait) return false;
  const double seconds = asked >= 0 ? asked : options_.retry_wait * std::min(1 << count_, kLargestFactor);
  ++count_;
  if (options_.on_note) options_.on_note(concat(where_, ": ", problem, "; trying again in ", seconds, " s"));
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
  return true;
}

}  // namespace wick::hub
