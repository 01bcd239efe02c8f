#pragma once

#include <memory>
#include <string>

#include "common/clock.hpp"

struct ssl_ctx_st;

namespace gpuwatt {

/// A certificate with its chain and key, for TLS 1.2 and later.
struct TlsIdentity {
  std::shared_ptr<ssl_ctx_st> context;
  WallTime not_after;

  /// Both files are PEM, and may be the same one.
  static Result<TlsIdentity> load(const std::string& certificate_file, const std::string& key_file);
};

}  // namespace gpuwatt
