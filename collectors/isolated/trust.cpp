#include "collectors/isolated/trust.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

namespace gpuwatt::isolated {
namespace {

/// The first of a resolved path and the folders above it that someone other than root may change.
std::optional<std::string> changeable_by_others(std::string path) {
  for (; !path.empty(); path.resize(path.rfind('/'))) {
    struct stat status {};
    if (::lstat(path.c_str(), &status) != 0 || status.st_uid != 0 || (status.st_mode & S_IWOTH) != 0) return path;
    if (status.st_gid != 0 && (status.st_mode & S_IWGRP) != 0) return path;
  }
  return std::nullopt;
}

}  // namespace

TrustedLibraries keep_trusted(const std::vector<std::string>& candidates) {
  if (::geteuid() != 0) return {candidates};
  TrustedLibraries trusted;
  for (const auto& candidate : candidates) {
    std::error_code missing;
    const std::string resolved = std::filesystem::canonical(candidate, missing);
    if (candidate.find('/') == std::string::npos) {
      trusted.libraries.push_back(candidate);
    } else if (missing) {
      continue;
    } else if (const auto weak = changeable_by_others(resolved); !weak) {
      trusted.libraries.emplace_back(resolved);  // A link on the way could change before the file is opened.
    } else if (trusted.refusal.empty()) {
      trusted.refusal = fmt::format("{} was not loaded, since a user other than root can change {}", candidate, *weak);
    }
  }
  return trusted;
}

}  // namespace gpuwatt::isolated
