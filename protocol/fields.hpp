#pragma once

// How a type says what it looks like in JSON. protocol/codec.hpp does the reading and writing.

#include <fmt/format.h>

#include <array>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/stringize.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "common/reason.hpp"

/// Lists a struct's members, each of which becomes the key of the same name. A struct whose keys differ from its
/// members' names writes fields() itself.
#define GPUWATT_FIELDS(...)                     \
  static void fields(auto& self, auto& field) { \
    GPUWATT_VISIT_FIELDS(__VA_ARGS__)           \
  }

/// The same, after the keys of a base class.
#define GPUWATT_FIELDS_AFTER(Base, ...)         \
  static void fields(auto& self, auto& field) { \
    Base::fields(self, field);                  \
    GPUWATT_VISIT_FIELDS(__VA_ARGS__)           \
  }

#define GPUWATT_VISIT_FIELDS(...) BOOST_PP_SEQ_FOR_EACH(GPUWATT_VISIT_FIELD, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))
#define GPUWATT_VISIT_FIELD(r, unused, member) field(BOOST_PP_STRINGIZE(member), self.member);

/// What the strict reader asks of a struct's keys, beyond their types. Each argument is a KeyRule in braces.
#define GPUWATT_RULES(...) static constexpr auto kRules = std::to_array<KeyRule>({__VA_ARGS__});

/// Declares an enum whose values go by their own names in JSON.
#define GPUWATT_ENUM(Enum, ...)                                                                \
  enum class Enum { __VA_ARGS__ };                                                             \
  constexpr auto names_of(Enum /*tag*/) {                                                      \
    return std::to_array<std::string_view>(                                                    \
        {BOOST_PP_SEQ_FOR_EACH(GPUWATT_ENUM_NAME, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))}); \
  }                                                                                            \
  static_assert(true)
#define GPUWATT_ENUM_NAME(r, unused, value) BOOST_PP_STRINGIZE(value),

namespace gpuwatt {

/// Text that is null in JSON when it is empty.
struct OptionalText : std::string {
  using std::string::string;
  OptionalText(std::string text) : std::string(std::move(text)) {}
};

/// A value whose key is left out when it is empty. An empty std::optional is written as null.
template <typename T>
struct Omittable : std::optional<T> {
  using std::optional<T>::optional;
  Omittable(std::optional<T> value) : std::optional<T>(std::move(value)) {}
};

struct KeyRule {
  std::string_view key;
  std::optional<double> min;  ///< These bound a number, the seconds of a span, a list's length or the bytes of a text.
  std::optional<double> max;
  bool required = false;
  bool typed = false;  ///< A number may be in quotes. Text may be a list, and is left as it is for the caller to parse.
  bool ignored = false;  ///< It is only shown, so what a GET gave can be put back.
};

/// The two keys of a Reason, or of a list of them: one for its sentence, and one for its data.
struct ReasonKeys {
  const char* sentence;
  const char* data = "why";
  bool nullable = false;  ///< Whether the sentence of an empty reason is null.
};
inline constexpr ReasonKeys kWarningKeys{"warning", "warning_why", true};

/// An enum with a function names_of() beside it, which gives its values' names in order.
template <typename E>
concept NamedEnum = std::is_enum_v<E> && requires(E value) {
  names_of(value);
};

template <NamedEnum E>
constexpr std::string_view name_of(E value) {
  return names_of(value)[static_cast<std::size_t>(value)];
}

template <NamedEnum E>
constexpr std::optional<E> enum_named(std::string_view name) {
  for (std::size_t i = 0; i < names_of(E()).size(); ++i) {
    if (names_of(E())[i] == name) return static_cast<E>(i);
  }
  return std::nullopt;
}

}  // namespace gpuwatt

template <gpuwatt::NamedEnum E>
struct fmt::formatter<E> : fmt::formatter<std::string_view> {
  auto format(E value, fmt::format_context& context) const {
    return fmt::format_to(context.out(), "{}", gpuwatt::name_of(value));
  }
};
