#include "collectors/procfs.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <limits>

#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {

std::string read_text(const std::string& path) {
  errno = 0;
  Page page;
  const auto file = Descriptor::open(path, O_RDONLY);
  const ssize_t count = file ? TEMP_FAILURE_RETRY(::pread(file.get(), page.data(), page.size(), 0)) : 0;
  return count > 0 ? std::string(trim({page.data(), static_cast<std::size_t>(count)})) : "";
}

std::string read_link(const std::string& path) {
  Page page;
  const ssize_t length = ::readlink(path.c_str(), page.data(), page.size());
  return length > 0 ? std::string(page.data(), length) : "";
}

std::vector<int> list_numbers(const std::string& folder) {
  std::vector<int> numbers;
  for (const auto& name : list_folder(folder)) {
    const auto number = parse_integer(name).value_or(-1);
    if (number >= 0 && number <= std::numeric_limits<int>::max()) numbers.push_back(static_cast<int>(number));
  }
  std::sort(numbers.begin(), numbers.end());
  return numbers;
}

std::string_view find_value(std::string_view text, std::string_view key, char separator) {
  for (const auto line : split(text, '\n')) {
    if (line.size() > key.size() && line.starts_with(key) && line[key.size()] == separator) {
      return trim(line.substr(key.size() + 1));
    }
  }
  return {};
}

std::optional<std::int64_t> status_number(const std::string& folder, std::string_view key) {
  const std::string status = read_text(folder + "/status");
  const auto numbers = find_value(status, key, ':');
  return parse_integer(numbers.substr(0, numbers.find_first_of(" \t")));
}

ProcessStat parse_stat(std::string_view text) {
  // The name may itself hold spaces and brackets.
  const auto open = text.find('(');
  const auto close = text.rfind(')');
  if (close == std::string_view::npos || open > close) return {};
  const auto fields = split(trim(text.substr(close + 1)), ' ');
  const auto field = [&](std::size_t number) {  // As proc_pid_stat(5) numbers them.
    const auto value = number - 3 < fields.size() ? parse_integer(fields[number - 3]) : std::nullopt;
    return value >= 0 && value < INT64_MAX / 2 ? value : std::nullopt;
  };
  ProcessStat stat{printable(text.substr(open + 1, close - open - 1)), {}, field(22).value_or(0)};
  if (const auto user = field(14), system = field(15); user && system) stat.cpu_ticks = *user + *system;
  constexpr std::int64_t kForkedFlag = 0x40;  // PF_FORKNOEXEC
  stat.parent = static_cast<int>(field(4).value_or(0));
  stat.only_forked = (field(9).value_or(0) & kForkedFlag) != 0;
  return stat;
}

ProcessStat read_stat(const std::string& folder) {
  const std::string text = read_text(folder + "/stat");
  return text.empty() ? ProcessStat{printable(read_text(folder + "/comm"))} : parse_stat(text);
}

}  // namespace gpuwatt
