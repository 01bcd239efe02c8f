#pragma once

#include <span>
#include <string_view>

#include "daemon/history/sqlite.hpp"

namespace gpuwatt::store {

/// One script for each format, which turns a file of the format before into it. The first starts from an empty file.
std::span<const std::string_view> migrations();

/// Fails with FailureKind::newer_format if `format`, a file's user_version, is beyond the last of `scripts`.
DatabaseStatus check_format(std::int64_t format, std::span<const std::string_view> scripts = migrations());

/// Runs the scripts that the file lacks, all or none. Writes nothing to a file that is up to date.
DatabaseStatus migrate(Database& database, std::span<const std::string_view> scripts = migrations());

}  // namespace gpuwatt::store
