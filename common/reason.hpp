#pragma once

// Why something is so, as data. Its sentence is made from a Wording, and nothing ever reads a sentence back.

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace gpuwatt {

/// The sentence for one code. They are all in protocol/wording/.
///
/// Each {name} in `text` stands for a value. Numbers are public. Text is private, unless its place is marked as
/// {name:public}, {name:card} for a card's id, or {name:time} for a time as format_time() gives it.
struct Wording {
  struct Place {
    std::string_view name;
    std::string_view kind;
  };

  Wording(std::string_view its_code, std::string_view its_text, std::string_view its_guest_text = {}) noexcept;
  Wording(const Wording&) = delete;
  Wording& operator=(const Wording&) = delete;

  std::vector<Place> places() const;
  static const Wording* find(std::string_view code);
  static const Wording* first();

  std::string_view code;
  std::string_view text;
  std::string_view guest_text;  ///< For a reader who may see no names. Without it, each of them reads "(private)".
  const Wording* next;
};

/// A code, a subject and values.
class Reason {
 public:
  /// Nothing, for what is unknown or withheld; a number; text; or further reasons, which read as a list.
  using Value = std::variant<std::monostate, double, std::string, std::vector<Reason>>;

  Reason() = default;
  Reason(const Wording& wording, std::vector<Value> values) : wording_(&wording), values_(std::move(values)) {}
  /// Text that is not gpuwatt's to word, such as a library's error or another version's sentence. It is private.
  Reason(std::string text) : text_(std::move(text)) {}
  Reason(const char* text) : text_(text) {}

  /// The subject tells two reasons of one code apart: a card's id, a policy's name or a job's number. It is public.
  Reason about(std::string subject) &&;

  bool empty() const { return wording_ == nullptr && text_.empty(); }
  bool is(const Wording& wording) const { return wording_ == &wording; }
  const Wording* wording() const { return wording_; }
  const std::string& subject() const { return subject_; }
  const std::vector<Value>& values() const { return values_; }

  std::string sentence() const;
  /// For a reason that was read: it keeps the sentence that its writer gave it.
  void keep_sentence(std::string text) { text_ = std::move(text); }
  /// Takes out all that is private. Returns whether there was any.
  bool withhold();

  bool operator==(const Reason&) const = default;

 private:
  const Wording* wording_ = nullptr;
  std::string subject_;
  std::vector<Value> values_;
  std::string text_;  ///< If there is any, it is the sentence.
};

template <typename T>
Reason::Value reason_value(const T& value) {
  if constexpr (std::is_arithmetic_v<T>) {
    return static_cast<double>(value);
  } else if constexpr (std::is_same_v<T, Reason>) {
    return std::vector{value};
  } else if constexpr (std::is_same_v<T, std::vector<Reason>>) {
    return value;
  } else if constexpr (std::is_enum_v<T>) {
    return std::string(name_of(value));
  } else {
    return std::string(value);
  }
}

/// Called with a value for each place, in their order, it makes a Reason.
template <std::size_t kPlaces>
struct WordingOf : Wording {
  using Wording::Wording;

  Reason operator()(const auto&... values) const {
    static_assert(sizeof...(values) == kPlaces, "give one value for each place in the wording");
    return {*this, {reason_value(values)...}};
  }
};

constexpr std::size_t count_places(std::string_view text, std::string_view /*guest_text*/ = {}) {
  return std::ranges::count(text, '{');
}

/// GPUWATT_WORDING(code, text[, guest_text]), within the namespace gpuwatt::why.
#define GPUWATT_WORDING(code, ...) inline const WordingOf<count_places(__VA_ARGS__)> code(#code, __VA_ARGS__)

}  // namespace gpuwatt

template <>
struct fmt::formatter<gpuwatt::Reason> {
  static constexpr auto parse(fmt::format_parse_context& context) { return context.begin(); }
  static auto format(const gpuwatt::Reason& reason, fmt::format_context& context) {
    return fmt::format_to(context.out(), "{}", reason.sentence());
  }
};
