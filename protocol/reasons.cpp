// Reasons in JSON. With every wording included here, each is known wherever reasons are read, and no code has two.

#include "protocol/codec.hpp"
#include "protocol/wording/caps.hpp"
#include "protocol/wording/cards.hpp"
#include "protocol/wording/history.hpp"
#include "protocol/wording/jobs.hpp"
#include "protocol/wording/policies.hpp"
#include "protocol/wording/service.hpp"
#include "protocol/wording/tuning.hpp"

namespace gpuwatt::codec {
namespace {

Json write_value(const Reason::Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return write(*number);
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  const auto* reasons = std::get_if<std::vector<Reason>>(&value);
  if (reasons == nullptr) return {};
  Json list = Json::array();
  for (const Reason& reason : *reasons) list.push_back(reason.wording() ? write(reason) : Json(reason.sentence()));
  return list;
}

Reason::Value read_value(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json.is_string()) return decode<std::string>(json);
  if (json.is_array()) return decode<std::vector<Reason>>(json);
  return {};
}

}  // namespace

Json write(const Reason& reason) {
  if (reason.wording() == nullptr) return {};
  Json values = Json::object();
  auto value = reason.values().begin();
  for (const auto& place : reason.wording()->places()) values[std::string(place.name)] = write_value(*value++);
  Json object = Json::object();
  object["code"] = reason.wording()->code;
  object["subject"] = write(OptionalText(reason.subject()));
  object["values"] = std::move(values);
  return object;
}

bool read(const Json& json, Reason& reason) {
  if (json.is_string()) {
    reason = decode<std::string>(json);
    return true;
  }
  if (!json.is_object()) return false;
  const Wording* wording = Wording::find(decode<std::string>(json.value("code", Json())));
  const Json given = json.value("values", Json());
  if (wording == nullptr || !given.is_object()) return false;
  std::vector<Reason::Value> values;
  for (const auto& place : wording->places())
    values.push_back(read_value(given.value(std::string(place.name), Json())));
  reason = Reason(*wording, std::move(values)).about(decode<std::string>(json.value("subject", Json())));
  return true;
}

void Writer::operator()(const ReasonKeys& keys, const Reason& reason) {
  object[keys.sentence] = keys.nullable && reason.empty() ? Json() : Json(reason.sentence());
  object[keys.data] = write(reason);
}

void Writer::operator()(const ReasonKeys& keys, const std::vector<Reason>& reasons) {
  Json sentences = Json::array();
  for (const Reason& reason : reasons) sentences.push_back(reason.sentence());
  object[keys.sentence] = std::move(sentences);
  object[keys.data] = write(reasons);
}

void Reader::operator()(const ReasonKeys& keys, Reason& reason) const {
  std::string sentence;
  (*this)(keys.data, reason);
  (*this)(keys.sentence, sentence);
  reason.keep_sentence(std::move(sentence));
}

void Reader::operator()(const ReasonKeys& keys, std::vector<Reason>& reasons) const {
  std::vector<std::string> sentences;
  (*this)(keys.data, reasons);
  (*this)(keys.sentence, sentences);
  reasons.resize(sentences.size());
  for (std::size_t index = 0; index < reasons.size(); ++index) reasons[index].keep_sentence(sentences[index]);
}

}  // namespace gpuwatt::codec
