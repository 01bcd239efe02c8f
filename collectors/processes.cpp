#include "collectors/processes.hpp"

#include <fmt/format.h>
#include <pwd.h>
#include <unistd.h>

#include <array>

#include "collectors/detached.hpp"
#include "collectors/process_origin.hpp"
#include "collectors/programs.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr Duration kLookupWait = 500ms;
constexpr Duration kLookupPatience = 10s;

std::string user_name(uid_t id) {
  std::array<char, 16384> buffer;
  passwd entry{};
  passwd* found = nullptr;
  ::getpwuid_r(id, &entry, buffer.data(), buffer.size(), &found);
  return found != nullptr ? printable(found->pw_name) : "";
}

std::optional<double> cores_used(const ProcessStat& before, const ProcessStat& after, Duration span) {
  static const auto kTicksPerSecond = static_cast<double>(::sysconf(_SC_CLK_TCK));
  if (!before.cpu_ticks || after.cpu_ticks < before.cpu_ticks || span <= 0s) return std::nullopt;
  return static_cast<double>(*after.cpu_ticks - *before.cpu_ticks) / kTicksPerSecond / to_seconds(span);
}

}  // namespace

template <typename T>
bool ProcessNames::has_answered(const std::future<T>& lookup, const Holder& holder) const {
  return (holder.first_seen == now_ ? lookup.wait_until(wait_until_) : lookup.wait_for(0s)) ==
         std::future_status::ready;
}

void ProcessNames::start_scan(Duration uptime) {
  std::erase_if(holders_, [&](const auto& entry) { return entry.second.last_seen != now_; });
  now_ = uptime;
  wait_until_ = std::chrono::steady_clock::now() + kLookupWait;
}

const Process& ProcessNames::describe(int pid) {
  const auto [entry, is_new] = holders_.try_emplace(pid);
  Holder& holder = entry->second;
  if (!is_new && holder.last_seen == now_) return holder.process;

  const auto folder = fmt::format("{}/{}", options_.proc_root, pid);
  ProcessStat stat = read_stat(folder);
  // A driver may list a process for a moment after it has ended.
  const bool exists = !stat.thread_name.empty();
  if (is_new || (exists && stat.start_ticks != holder.stat.start_ticks)) holder = {{.pid = pid}, {}, {}, {}, now_};
  holder.process.cpu_cores = cores_used(holder.stat, stat, now_ - holder.last_seen);
  holder.last_seen = now_;
  if (exists) {
    // A new name may mean another program.
    if (stat.thread_name != holder.stat.thread_name) start_lookups(holder, folder);
    holder.stat = std::move(stat);
  }
  if (holder.lookup.valid()) take_program(holder, folder);
  if (holder.user_id) take_user(holder);
  return holder.process;
}

void ProcessNames::start_lookups(Holder& holder, const std::string& folder) {
  const int pid = holder.process.pid;
  if (holder.lookup.valid()) return;
  holder.lookup = run_detached([root = options_.proc_root, pid] { return describe_program(root, pid); });
  if (!holder.stat.thread_name.empty()) return;
  holder.process.origin = origin_of(options_, pid);
  holder.user_id = user_of(folder);
  if (const auto id = holder.user_id; id && !users_[*id].lookup.valid()) {
    users_[*id].lookup = run_detached([id] { return user_name(static_cast<uid_t>(*id)); });
  }
}

void ProcessNames::take_program(Holder& holder, const std::string& folder) {
  Process& process = holder.process;
  if (!has_answered(holder.lookup, holder)) {
    if (!process.name.empty() || now_ - holder.first_seen < kLookupPatience) return;
    process.name = program_file_name(folder);
    process.origin.launch = launch_id(options_.proc_root, process.pid);
    return;
  }
  Process found = holder.lookup.get();
  process.aliases = std::move(found.aliases);
  if (process.origin.launch.empty()) process.origin.launch = std::move(found.origin.launch);
  // A new title alone renames nothing.
  if (found.name.empty() || (!process.script.empty() && (found.name == process.name || !found.script.empty()))) return;
  process.name = std::move(found.name);
  process.script = std::move(found.script);
  process.folder = std::move(found.folder);
}

void ProcessNames::take_user(Holder& holder) {
  User& user = users_[*holder.user_id];
  if (user.lookup.valid() && has_answered(user.lookup, holder)) {
    if (std::string name = user.lookup.get(); !name.empty()) user.name = std::move(name);
  }
  const bool answered = !user.name.empty() || !user.lookup.valid();
  if (!answered && now_ - holder.first_seen < kLookupPatience) return;
  // The number stands in for a user without a name, as is common in containers.
  holder.process.user = user.name.empty() ? std::to_string(*holder.user_id) : user.name;
  if (answered) holder.user_id.reset();
}

}  // namespace gpuwatt
