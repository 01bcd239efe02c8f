#include "daemon/policy/policy.hpp"

#include "protocol/codec.hpp"
#include "tests/fuzz/fuzz.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using gpuwatt::require;
  const auto object = gpuwatt::parse_json(gpuwatt::as_text(data, size));
  if (!object) return 0;
  const auto policy = gpuwatt::parse_policy("fuzzed", *object);
  if (!policy) {
    require(!policy.error().message.empty(), "a refusal gives its reason");
    return 0;
  }
  const auto saved = gpuwatt::encode(policy->spec);
  const auto again = gpuwatt::parse_policy("fuzzed", saved);
  require(again && gpuwatt::encode(again->spec) == saved, "a saved policy reads back");
  require(!gpuwatt::summary_of(*policy).empty(), "a policy has a summary");

  const auto& schedule = policy->conditions.schedule;
  if (!schedule) return 0;
  const gpuwatt::WallTime now(std::chrono::seconds(1'806'195'600));  // Europe's clocks go forward.
  const auto phase = gpuwatt::phase_at(*schedule, now, cctz::utc_time_zone());
  require(!phase.until || *phase.until > now, "a schedule's next edge lies ahead");
  return 0;
}
