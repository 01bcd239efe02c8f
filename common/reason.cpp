#include "common/reason.hpp"

#include <fmt/format.h>

namespace gpuwatt {
namespace {

constexpr std::string_view kWithheld = "(private)";

constinit const Wording* first_wording = nullptr;

/// Gives `text` to `on_text` and `on_place`, piece by piece.
void walk_wording(std::string_view text, const auto& on_text, const auto& on_place) {
  for (std::size_t open = text.find('{'); open != std::string_view::npos; open = text.find('{')) {
    const std::size_t close = text.find('}', open);
    const std::string_view place = text.substr(open + 1, close - open - 1);
    const std::size_t colon = std::min(place.find(':'), place.size());
    on_text(text.substr(0, open));
    on_place(Wording::Place{place.substr(0, colon), place.substr(std::min(colon + 1, place.size()))});
    text.remove_prefix(close + 1);
  }
  on_text(text);
}

std::string word_value(const Reason::Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return fmt::format("{:.15g}", *number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  const auto* reasons = std::get_if<std::vector<Reason>>(&value);
  if (reasons == nullptr) return std::string(kWithheld);
  std::string list;
  for (const Reason& reason : *reasons) list += (list.empty() ? "" : ", ") + reason.sentence();
  return list;
}

std::string fill_wording(std::string_view text, const auto& value_for) {
  std::string sentence;
  walk_wording(
      text, [&](std::string_view piece) { sentence += piece; },
      [&](const Wording::Place& place) { sentence += word_value(value_for(place)); });
  return sentence;
}

}  // namespace

Wording::Wording(std::string_view its_code, std::string_view its_text, std::string_view its_guest_text) noexcept
    : code(its_code), text(its_text), guest_text(its_guest_text), next(first_wording) {
  first_wording = this;
}

std::vector<Wording::Place> Wording::places() const {
  std::vector<Place> all;
  walk_wording(
      text, [](std::string_view /*piece*/) {}, [&](const Place& place) { all.push_back(place); });
  return all;
}

const Wording* Wording::first() {
  return first_wording;
}

const Wording* Wording::find(std::string_view code) {
  const Wording* wording = first_wording;
  while (wording != nullptr && wording->code != code) wording = wording->next;
  return wording;
}

Reason Reason::about(std::string subject) && {
  subject_ = std::move(subject);
  return std::move(*this);
}

std::string Reason::sentence() const {
  if (wording_ == nullptr || !text_.empty()) return text_;
  auto value = values_.begin();
  return fill_wording(wording_->text, [&](const Wording::Place& /*place*/) -> const Value& { return *value++; });
}

bool Reason::withhold() {
  if (wording_ == nullptr) {
    if (!text_.empty()) text_ = kWithheld;
    return !text_.empty();
  }
  const auto places = wording_->places();
  bool withheld = false;
  for (std::size_t index = 0; index < places.size(); ++index) {
    Value& value = values_[index];
    if (auto* reasons = std::get_if<std::vector<Reason>>(&value)) {
      for (Reason& reason : *reasons) withheld |= reason.withhold();
    } else if (places[index].kind.empty() && !std::holds_alternative<double>(value)) {
      value = {};
      withheld = true;
    }
  }
  text_.clear();
  if (withheld && !wording_->guest_text.empty()) {
    text_ = fill_wording(wording_->guest_text, [&](const Wording::Place& place) -> const Value& {
      return values_.at(std::ranges::find(places, place.name, &Wording::Place::name) - places.begin());
    });
  }
  return withheld;
}

}  // namespace gpuwatt
