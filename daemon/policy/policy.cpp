#include "daemon/policy/policy.hpp"

#include <fmt/ranges.h>

#include <cctype>
#include <nlohmann/json.hpp>

#include "common/text.hpp"
#include "daemon/policy/policy_type.hpp"
#include "protocol/parse.hpp"

namespace gpuwatt {

extern const PolicyHandler kCapHandler, kThermalHandler, kTuneHandler, kBudgetHandler;

const PolicyHandler& handler_of(PolicyType type) {
  static constexpr std::array kHandlers{&kCapHandler, &kThermalHandler, &kTuneHandler, &kBudgetHandler};
  static_assert(kHandlers.size() == names_of(PolicyType()).size(), "one for each PolicyType, in its order");
  return *kHandlers[static_cast<std::size_t>(type)];
}

namespace {

bool is_policy_name(const std::string& name) {
  constexpr std::size_t kMaxNameBytes = 64;
  const auto plain = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !name.empty() && name.size() <= kMaxNameBytes && plain(name[0]) &&
         std::all_of(name.begin(), name.end(), [&](char c) { return plain(c) || c == '_' || c == '.' || c == '-'; });
}

}  // namespace

std::optional<FieldError> read_watts_alone(const Json& object, PolicySpec& spec) {
  Fields fields(object, {"type", "watts"});
  fields.require({"watts"});
  const auto* watts = spec.watts ? std::get_if<std::int64_t>(&*spec.watts) : nullptr;
  if (watts != nullptr && !unit_mistake(*watts).empty()) fields.fail("watts", unit_mistake(*watts).sentence());
  return fields.error();
}

std::optional<Refusal> check_listed_cards(const Policy& policy, std::span<const CardFacts> cards) {
  for (const CardFacts& card : cards) {
    if (policy.spec.gpus.ids && policy.covers(*card.gpu) && !card.refusal.empty())
      return cannot_be_capped(*card.gpu, card.refusal);
  }
  return std::nullopt;
}

std::vector<std::string> missing_ids(const Policy& policy, std::span<const CardFacts> cards) {
  auto ids = policy.spec.gpus.ids.value_or(std::vector<std::string>());
  for (const CardFacts& card : cards)
    std::erase_if(ids, [&](const std::string& id) { return to_lower(id) == to_lower(card.gpu->id); });
  return ids;
}

bool Policy::covers(const Gpu& gpu) const {
  if (!spec.gpus.ids) return !gpu.integrated;
  const auto model = models.find(gpu.id);
  if (model != models.end() && model->second != gpu.model) return false;
  return std::ranges::any_of(*spec.gpus.ids, [&](auto& id) { return to_lower(id) == to_lower(gpu.id); });
}

Result<Policy, FieldError> parse_policy(const std::string& name, const Json& object) {
  if (!is_policy_name(name)) {
    return FieldError{"", fmt::format("{} cannot name a policy: use up to 64 letters, digits, '_', '.' and '-', "
                                      "starting with a letter or digit",
                                      quote(name))};
  }
  const auto parsed = parse_keyed<PolicySpec>(object);
  if (!parsed) return parsed.error();
  Policy policy{.name = name, .spec = *parsed};
  PolicySpec& spec = policy.spec;
  Json own_keys = Json::object();
  own_keys.merge_patch(object);  // Leaves out every null.
  for (const char* shared : {"gpus", "when", "enabled", "for"}) own_keys.erase(shared);
  if (const auto error = handler_of(*spec.type).read(own_keys, spec)) return *error;
  if (!spec.when) return policy;
  const auto conditions = conditions_of(*spec.when);
  if (!conditions) return conditions.error();
  policy.conditions = *conditions;
  return policy;
}

Reason summary_of(const Policy& policy) {
  std::vector<Reason> parts;
  const auto add = [&](const std::string& terms) { parts.push_back(why::policy_terms(printable(terms))); };
  add(handler_of(*policy.spec.type).summary(policy.spec));
  const When when = policy.spec.when.value_or(When());
  if (when.months) add(*when.months);
  if (when.days) add(*when.days);
  if (when.from) add("from " + *when.from + " to " + *when.to + (when.zone ? " in " + *when.zone : ""));
  if (when.zone && !when.from) add("in " + *when.zone);
  if (when.process) parts.push_back(why::while_running(*when.process));
  if (when.user) parts.push_back(why::for_user(*when.user));
  if (policy.conditions.working) add("while it works");
  if (when.price_above) add(fmt::format("at a price above {:g}", *when.price_above));
  if (policy.spec.span) add("for " + format_duration(*policy.spec.span));
  if (!policy.spec.enabled) add("disabled");
  if (const auto& ids = policy.spec.gpus.ids)
    parts.push_back(why::on_cards(fmt::format("{}", fmt::join(*ids, " and "))));
  return why::all_of(parts);
}

}  // namespace gpuwatt
