#include "daemon/history/schema.hpp"

#include <fmt/format.h>

#include <array>

namespace gpuwatt::embedded {
std::string_view history_format_1();
std::string_view history_format_2();
std::string_view history_format_3();
}  // namespace gpuwatt::embedded

namespace gpuwatt::store {
namespace {

constexpr std::int64_t kApplicationId = 0x47505557;  // "GPUW"

}  // namespace

std::span<const std::string_view> migrations() {
  static const std::array scripts{embedded::history_format_1(), embedded::history_format_2(),
                                  embedded::history_format_3()};
  return scripts;
}

DatabaseStatus check_format(std::int64_t format, std::span<const std::string_view> scripts) {
  if (format <= std::ssize(scripts)) return {};
  return Failure{FailureKind::newer_format,
                 fmt::format("it has format {}, and this version knows formats up to {}", format, scripts.size())};
}

DatabaseStatus migrate(Database& database, std::span<const std::string_view> scripts) {
  const std::int64_t format = database.integer("PRAGMA user_version").value_or(0);
  const bool ours = format > 0 ? database.integer("PRAGMA application_id") == kApplicationId
                               : format == 0 && database.integer("SELECT count(*) FROM sqlite_master") == 0;
  if (auto read = database.finish(); !read) return read;
  if (auto supported = check_format(format, scripts); !supported) return supported;
  if (!ours) return Failure{FailureKind::damaged, "it is not a history of gpuwatt's"};
  if (format == std::ssize(scripts)) return {};

  database.execute("BEGIN IMMEDIATE");
  for (const std::string_view script : scripts.subspan(static_cast<std::size_t>(format))) {
    database.execute(std::string(script));
  }
  database.execute(fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {}", kApplicationId, scripts.size()));
  return database.finish();
}

}  // namespace gpuwatt::store
