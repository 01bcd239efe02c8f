#pragma once

// The strict reader, for requests and for what is stored. It goes by a struct's fields() and its GPUWATT_RULES.

#include <limits>
#include <span>

#include "common/text.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt {
namespace strict {

using Parsed = Result<void, FieldError>;

Parsed read(const Json& json, bool& value, const KeyRule& rule);
Parsed read(const Json& json, double& value, const KeyRule& rule);
Parsed read(const Json& json, std::string& text, const KeyRule& rule);
Parsed read(const Json& json, WallTime& time, const KeyRule& rule);
Parsed read(const Json& json, Duration& span, const KeyRule& rule);
Parsed read(const Json& json, GpuSelection& gpus, const KeyRule& rule);
template <typename T>
Parsed read(const Json& json, T& value, const KeyRule& rule);

/// The position of a name among `names`, in any letter case.
Result<std::size_t> read_name(const Json& json, std::span<const std::string_view> names, std::string_view noun);

template <typename T, typename Value>
Parsed store(T& target, Result<Value> result) {
  if (!result) return FieldError{"", result.error().message()};
  target = static_cast<T>(*std::move(result));
  return {};
}

/// Visits a struct's fields, and keeps the first fault.
class ObjectReader {
 public:
  static constexpr bool kReads = true;

  ObjectReader(const Json& object, std::span<const KeyRule> rules, std::span<const KeyRule> more_rules);

  template <typename T>
  void operator()(const char* key, T& value) {
    if (const Json* given = take(key)) blame(key, read_field(*given, value, rule_for(key)));
  }
  void operator()(const ReasonKeys& keys, auto& reasons) {
    known_.insert(known_.end(), {keys.sentence, keys.data});
    codec::Reader{object_}(keys, reasons);
  }
  /// An unknown key comes first, since a misspelt one is also missing.
  Parsed finish() const;

 private:
  template <typename T>
  Parsed read_field(const Json& json, T& value, const KeyRule& rule) const {
    if constexpr (std::is_same_v<T, Omittable<WattsSpec>> || std::is_same_v<T, WattsSpec>) {
      return store(value, parse_watts(json, object_.value("clamp", Json()) == true));
    } else {
      return read(json, value, rule);
    }
  }
  KeyRule rule_for(std::string_view key) const;
  /// Null if the key is missing, null or ignored.
  const Json* take(std::string_view key);
  void blame(const std::string& key, const Parsed& parsed);

  const Json& object_;
  std::vector<KeyRule> rules_;
  std::vector<std::string_view> known_;
  std::optional<FieldError> error_;
};

template <typename T>
Parsed read_object(const Json& json, T& value, std::span<const KeyRule> rules = {}) {
  if (!json.is_object()) return FieldError{"", expected("a JSON object", json).message()};
  std::span<const KeyRule> own_rules;
  if constexpr (requires { T::kRules; }) own_rules = T::kRules;
  ObjectReader reader(json, rules, own_rules);
  T::fields(value, reader);
  return reader.finish();
}

template <typename T>
Parsed read_items(const Json& json, T& container, const KeyRule& rule) {
  constexpr bool kList = codec::List<T>;
  if (kList ? !json.is_array() : !json.is_object())
    return FieldError{"", expected(kList ? "a list" : "a JSON object", json).message()};
  const auto size = static_cast<double>(json.size());
  if (size < rule.min.value_or(0) || size > rule.max.value_or(size))
    return FieldError{"", fmt::format("expected {} {} entries, not {}", size < rule.min ? "at least" : "at most",
                                      size < rule.min ? *rule.min : *rule.max, size)};
  container.clear();
  for (const auto& [key, item] : json.items()) {
    Parsed parsed;
    if constexpr (kList) {
      parsed = read(item, container.emplace_back(), {rule.key});
    } else {
      parsed = read(item, container[key], {rule.key});
    }
    if (!parsed) return FieldError{"", fmt::format("[{}]: {}", printable(key), parsed.error().message)};
  }
  return {};
}

template <typename T>
Parsed read(const Json& json, T& value, const KeyRule& rule) {
  if constexpr (std::is_same_v<T, Json>) {
    value = json;
    return {};
  } else if constexpr (std::is_base_of_v<std::string, T>) {
    return read(json, static_cast<std::string&>(value), rule);
  } else if constexpr (std::is_integral_v<T>) {
    const double lowest = std::max<double>(std::numeric_limits<T>::min(), -codec::kMaxExactInteger);
    const double highest = std::min(static_cast<double>(std::numeric_limits<T>::max()), codec::kMaxExactInteger);
    return store(value, expect_integer(json, rule.min.value_or(lowest), rule.max.value_or(highest)));
  } else if constexpr (NamedEnum<T>) {
    return store(value, read_name(json, names_of(T()), rule.key));
  } else if constexpr (codec::Optional<T>) {
    return json.is_null() ? Parsed() : read(json, value.emplace(), rule);
  } else if constexpr (codec::List<T> || codec::Map<T>) {
    return read_items(json, value, rule);
  } else {
    return read_object(json, value);
  }
}

}  // namespace strict

/// Refuses an unknown key, a wrong type and whatever breaks a rule; `rules` go before the struct's own. What is missing
/// or null stays as it is in `defaults`. Text is made printable.
template <typename T>
Result<T, FieldError> parse_keyed(const Json& json, std::initializer_list<KeyRule> rules = {}, T defaults = {}) {
  const auto parsed = strict::read_object(json, defaults, rules);
  if (!parsed) return parsed.error();
  return defaults;
}

/// Its subject is the key at fault, so that a form can name its own field.
Error bad_request(const FieldError& error);

/// The same as parse_keyed, for a caller who only reports the fault.
template <typename T>
Result<T> parse_strictly(const Result<Json>& json, std::initializer_list<KeyRule> rules = {}, T defaults = {}) {
  if (!json) return json.error();
  auto parsed = parse_keyed(*json, rules, std::move(defaults));
  if (!parsed) return bad_request(parsed.error());
  return *std::move(parsed);
}

}  // namespace gpuwatt
