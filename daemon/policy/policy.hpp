#pragma once

#include <map>

#include "daemon/policy/conditions.hpp"
#include "daemon/policy/watts.hpp"

namespace gpuwatt {

struct Policy {
  std::string name;
  PolicyOrigin origin = PolicyOrigin::api;
  PolicySpec spec;                            ///< It has a type, and every key that the type needs.
  Conditions conditions;                      ///< `spec.when`, parsed.
  std::map<std::string, std::string> models;  ///< The model that each id was when the policy was set, if known.
  std::optional<WallTime> expires;
  std::string etag;

  bool covers(const Gpu& gpu) const;
  PolicyReply reply(PolicyState status) const { return {spec, name, origin, std::move(status), {}, expires, etag}; }
};

/// Reads a policy from the API, the configuration or the saved state; encode(spec) gives the object back. An index in
/// `gpus` becomes its digits, for the caller to resolve or refuse.
Result<Policy, FieldError> parse_policy(const std::string& name, const Json& object);

/// In a few words: "at most 210 W, mon-fri, from 09:00 to 18:00".
Reason summary_of(const Policy& policy);

}  // namespace gpuwatt
