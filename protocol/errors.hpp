#pragma once

// Refusals, as RFC 9457 problem documents.

#include <vector>

#include "protocol/caps.hpp"

namespace gpuwatt {

struct ErrorReply {
  std::string type = "about:blank";
  std::string title;
  int status = 500;
  std::string code;
  Reason reason;
  Omittable<int> min_watts;  ///< The bounds that an out_of_range request missed.
  Omittable<int> max_watts;

  /// Leaves the title to the server.
  static ErrorReply of(const Error& error);
  /// The way back. Being denied (401, 403) is Fault::read_only.
  Error error() const;

  static void fields(auto& self, auto& field) {
    GPUWATT_VISIT_FIELDS(type, title, status, code, min_watts, max_watts)
    field(ReasonKeys{"detail"}, self.reason);
  }
};

/// How a request to all cards went on one of them.
struct CapResult {
  std::string gpu;
  int status = 0;
  Omittable<PowerCap> power_cap;
  Omittable<ErrorReply> error;

  GPUWATT_FIELDS(gpu, status, power_cap, error)
};

/// If a card refused, this and an ErrorReply are one object.
struct CapResults {
  std::vector<CapResult> results;

  GPUWATT_FIELDS(results)
};

}  // namespace gpuwatt
