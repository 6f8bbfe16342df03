// Errors that know their HTTP status.
#pragma once

#include <exception>
#include <functional>

#include "runtime/fail.h"
#include "runtime/quote.h"
#include "wick/json.h"
#include "wick/serve/deployable.h"

namespace wick::serve {

enum Status : int16_t {
  kOk = 200,
  kBadRequest = 400,
  kUnauthorized = 401,
  kForbidden = 403,
  kNotFound = 404,
  kWrongMethod = 405,
  kTimedOut = 408,
  kTooLarge = 413,
  kWrongMedium = 415,
  kHeadTooLarge = 431,
  kClientGone = 499,  // for the log alone
  kInternalError = 500,
  kNotImplemented = 501,
  kUnavailable = 503,
};

struct Refusal : Error {
  Refusal(Status code, const std::string& message) : Error(message), status(code) {}
  Status status;
};

template <class... Parts>
[[noreturn]] void refuse(Status status, const Parts&... parts) {
  throw Refusal(status, concat(parts...));
}

template <class... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  throw InvalidRequest(concat(parts...));
}

// In a catch block: what the client is told of the exception.
inline Refusal current_refusal() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return refusal;
  } catch (const InvalidRequest& error) {
    return {kBadRequest, error.what()};
  } catch (const InvalidJson& error) {
    return {kBadRequest, error.what()};
  } catch (const OutOfMemory& error) {
    return {kUnavailable, error.what()};
  } catch (const std::bad_alloc&) {
    return {kUnavailable, "out of memory"};
  } catch (const std::exception& error) {
    return {kInternalError, error.what()};
  } catch (...) {
    return {kInternalError, "the model threw something that is no std::exception"};
  }
}

// Runs a step whose errors are the request's fault.
template <class Step>
auto blaming_request(const Step& step) {
  try {
    return step();
  } catch (const OutOfMemory&) {
    throw;
  } catch (const Error& error) {
    reject(error.what());
  }
}

// Set on the threads that run the user's models and callbacks, which Server::stop() waits for.
inline thread_local bool is_server_thread = false;

// Whether the client has hung up. Whoever waits for a model asks now and then.
using IsGone = std::function<bool()>;

}  // namespace wick::serve
