#pragma once

#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "common/reason.hpp"

namespace gpuwatt {

/// What a caller may do about an error. The API maps each kind to a status and a `code`.
enum class Fault {
  bad_input,
  not_found,
  not_supported,
  read_only,
  leased,
  conflict,
  out_of_range,
  unavailable,  ///< Not now, but likely later: the card is asleep, resetting or away.
  driver,
  storage,
  system,
};

struct Error {
  Fault fault = Fault::system;
  Reason reason;         ///< Names the cause and, where there is one, the fix.
  std::string document;  ///< The problem document, where a daemon sent one.

  std::string message() const { return reason.sentence(); }
};

/// A value or the reason why there is none. Stands in for std::expected, which GCC 11 lacks.
template <typename T, typename E = Error>
class [[nodiscard]] Result {
 public:
  Result(T value) : state_(std::in_place_index<0>, std::move(value)) {}
  Result(E error) : state_(std::in_place_index<1>, std::move(error)) {}

  explicit operator bool() const { return state_.index() == 0; }
  T& operator*() & { return std::get<0>(state_); }
  const T& operator*() const& { return std::get<0>(state_); }
  T&& operator*() && { return std::get<0>(std::move(state_)); }
  T* operator->() { return &std::get<0>(state_); }
  const T* operator->() const { return &std::get<0>(state_); }
  const E& error() const { return std::get<1>(state_); }

 private:
  std::variant<T, E> state_;
};

template <typename E>
class [[nodiscard]] Result<void, E> {
 public:
  Result() = default;
  Result(E error) : error_(std::move(error)) {}

  explicit operator bool() const { return !error_; }
  const E& error() const { return error_.value(); }

 private:
  std::optional<E> error_;
};

using Status = Result<void>;

inline Error bad_input(Reason reason) {
  return {Fault::bad_input, std::move(reason), {}};
}

}  // namespace gpuwatt
