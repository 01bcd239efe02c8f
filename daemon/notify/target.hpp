#pragma once

#include <set>
#include <string>

#include "common/json_fields.hpp"
#include "protocol/events.hpp"

namespace gpuwatt::notify {

GPUWATT_ENUM(Format, json, ntfy, slack, discord);

/// One [notify.NAME] table. The URL and the token are secrets: no error, log line or reply may hold them.
struct Target {
  std::string name;
  std::string url;
  Format format = Format::json;
  bool default_events = true;
  std::set<EventType> events;  ///< Those that it names itself.
  std::string token_file;
  std::string ca_file;

  bool wants(const Event& event) const;
  /// Reads the token, which is empty if there is none. Fails too if the CA file cannot be read.
  Result<std::string> read_files() const;
};

/// Reads none of its files.
Result<Target> parse_target(const std::string& name, const Json& table);

}  // namespace gpuwatt::notify
