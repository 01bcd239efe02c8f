#include "common/json_fields.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <set>
#include <vector>

#include "common/text.hpp"

namespace gpuwatt {

Result<Json> parse_json(std::string_view text) {
  constexpr int kMaxDepth = 64;  // Each reason that another holds takes three levels.
  using Step = Json::parse_event_t;
  std::vector<std::set<std::string>> open_objects;
  const auto check = [&](int depth, Step step, const Json& value) {
    if ((step == Step::object_start || step == Step::array_start) && depth >= kMaxDepth) {
      throw std::length_error(fmt::format("it is nested more than {} deep", kMaxDepth));
    }
    if (step == Step::object_start) open_objects.emplace_back();
    if (step == Step::object_end) open_objects.pop_back();
    if (step == Step::key && !open_objects.back().insert(value.get<std::string>()).second) {
      throw std::invalid_argument(fmt::format("the key {} is given twice", quote(value.get<std::string>())));
    }
    return true;
  };
  try {
    return Json::parse(text, check);
  } catch (const std::exception& error) {
    std::string_view reason = error.what();
    if (reason.starts_with("[json.exception")) reason.remove_prefix(reason.find(' ') + 1);
    return bad_input("not valid JSON: " + printable(reason.substr(0, 240)));
  }
}

std::string dump_json(const Json& value, int indent) {
  return value.dump(indent, ' ', false, Json::error_handler_t::replace);
}

FieldError unknown_key(const std::string& key, std::span<const std::string_view> known) {
  return {key, fmt::format("unknown key {}: {}", quote(key), suggest(key, known))};
}

Error expected(std::string_view what, const Json& value) {
  return bad_input(fmt::format("expected {}, not {}", what, quote(dump_json(value))));
}

Result<std::string> expect_text(const Json& value, std::size_t max_bytes) {
  if (!value.is_string()) return expected("a string", value);
  if (value.get_ref<const std::string&>().size() <= max_bytes) return value.get<std::string>();
  return bad_input(fmt::format("longer than {} bytes", max_bytes));
}

Result<bool> expect_flag(const Json& value) {
  if (!value.is_boolean()) return expected("true or false", value);
  return value.get<bool>();
}

Result<double> expect_number(const Json& value, double min, double max) {
  const double read = value.is_number() ? value.get<double>() : NAN;
  if (read >= min && read <= max) return read;
  return expected(fmt::format("a number from {:g} to {:g}", min, max), value);
}

Result<std::int64_t> expect_integer(const Json& value, double min, double max) {
  const auto read = expect_number(value, min, max);
  if (read && *read == std::floor(*read)) return static_cast<std::int64_t>(*read);
  return expected(fmt::format("a whole number from {:.0f} to {:.0f}", min, max), value);
}

Fields::Fields(const Json& object) : object_(object) {
  if (!object.is_object()) error_ = {"", expected("a JSON object", object).message()};
}

Fields::Fields(const Json& object, std::initializer_list<std::string_view> known) : Fields(object) {
  for (const auto& [key, value] : object.items()) {
    if (!error_ && std::ranges::count(known, key) == 0) error_ = unknown_key(key, known);
  }
}

const Json* Fields::find(std::string_view key) const {
  const auto found = object_.find(std::string(key));
  return found == object_.end() || found->is_null() ? nullptr : &*found;
}

std::optional<std::string> Fields::text(std::string_view key, std::size_t max_bytes) {
  return find(key) != nullptr ? accept(key, expect_text(*find(key), max_bytes)) : std::nullopt;
}

std::optional<bool> Fields::flag(std::string_view key) {
  return find(key) != nullptr ? accept(key, expect_flag(*find(key))) : std::nullopt;
}

std::optional<double> Fields::number(std::string_view key, double min, double max) {
  return find(key) != nullptr ? accept(key, expect_number(*find(key), min, max)) : std::nullopt;
}

std::optional<std::int64_t> Fields::integer(std::string_view key, std::int64_t min, std::int64_t max) {
  if (find(key) == nullptr) return std::nullopt;
  return accept(key, expect_integer(*find(key), static_cast<double>(min), static_cast<double>(max)));
}

void Fields::require(std::initializer_list<std::string_view> keys) {
  for (const auto key : keys) {
    if (!error_ && find(key) == nullptr) error_ = {"", fmt::format("'{}' is missing", key)};
  }
}

void Fields::fail(std::string_view key, std::string_view problem) {
  if (!error_) error_ = {std::string(key), fmt::format("{}: {}", key, problem)};
}

}  // namespace gpuwatt
