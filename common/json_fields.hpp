#pragma once

#include <cstdint>
#include <initializer_list>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "common/result.hpp"

namespace gpuwatt {

/// Keeps keys in the order written, so that a response reads top down.
using Json = nlohmann::ordered_json;

/// Parses JSON from outside. Refuses nesting deeper than 64, and a key given twice.
Result<Json> parse_json(std::string_view text);

/// Broken UTF-8 is replaced, not thrown at.
std::string dump_json(const Json& value, int indent = -1);

struct FieldError {
  std::string key;  ///< Empty if the object as a whole is at fault.
  std::string message;
};

inline constexpr std::size_t kMaxTextBytes = 256;

FieldError unknown_key(const std::string& key, std::span<const std::string_view> known);
/// "expected a list, not '7'".
Error expected(std::string_view what, const Json& value);
Result<std::string> expect_text(const Json& value, std::size_t max_bytes = kMaxTextBytes);
Result<bool> expect_flag(const Json& value);
Result<double> expect_number(const Json& value, double min, double max);
Result<std::int64_t> expect_integer(const Json& value, double min, double max);

/// For JSON that has no struct; protocol/parse.hpp reads the rest. Reads an object's fields with their types and bounds
/// checked. A missing or null field reads as empty; so does a bad one, and error() then holds the first fault.
class Fields {
 public:
  /// Any key is allowed.
  explicit Fields(const Json& object);
  /// Any key outside `known` is a fault.
  Fields(const Json& object, std::initializer_list<std::string_view> known);

  const Json* find(std::string_view key) const;
  std::optional<std::string> text(std::string_view key, std::size_t max_bytes = kMaxTextBytes);
  std::optional<bool> flag(std::string_view key);
  std::optional<double> number(std::string_view key, double min, double max);
  std::optional<std::int64_t> integer(std::string_view key, std::int64_t min, std::int64_t max);

  /// The value of `result`, or else its error blamed on `key`.
  template <typename T>
  std::optional<T> accept(std::string_view key, Result<T> result) {
    if (result) return *std::move(result);
    fail(key, result.error().message());
    return std::nullopt;
  }

  void require(std::initializer_list<std::string_view> keys);
  void fail(std::string_view key, std::string_view problem);
  const std::optional<FieldError>& error() const { return error_; }

 private:
  const Json& object_;
  std::optional<FieldError> error_;
};

}  // namespace gpuwatt
