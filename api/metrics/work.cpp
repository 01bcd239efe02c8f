#include "api/metrics/work.hpp"

#include <algorithm>
#include <array>
#include <map>

namespace gpuwatt {
namespace {

constexpr std::size_t kMaxHolderSeries = 256;

/// A user's processes of one program on one card. A series for each process would end with every run.
struct HolderGroup {
  std::optional<double> memory_bytes;
  bool works = false;
  bool rests = true;
  std::optional<WallTime> idle_since;

  void add(const Process& holder) {
    if (const auto bytes = holder.memory_bytes()) memory_bytes = memory_bytes.value_or(0) + static_cast<double>(*bytes);
    works |= holder.working == true;
    rests &= holder.working == false;
    idle_since = rests ? std::max(idle_since, holder.idle_since) : std::nullopt;
  }
};

/// The card, the user and the program.
using HolderKey = std::array<std::string, 3>;

std::map<HolderKey, HolderGroup> group_holders(const Snapshot& snapshot, bool with_names) {
  std::map<HolderKey, HolderGroup> groups;
  for (const GpuView& view : snapshot.gpus) {
    for (const Process& holder : view.processes) {
      HolderKey key{view.gpu->id, "(private)", "(private)"};
      if (with_names) key = {view.gpu->id, holder.user, holder.program()};
      if (groups.size() >= kMaxHolderSeries && !groups.contains(key)) key = {view.gpu->id, "other", "other"};
      groups[key].add(holder);
    }
  }
  return groups;
}

}  // namespace

void add_work(Exposition& page, const Snapshot& snapshot, bool with_names) {
  using Figure = std::optional<double>;
  page.family("working", "Whether the GPU does work, by its load, power and memory activity.");
  for (const GpuView& view : snapshot.gpus) page.add(view.working, {{"gpu", view.gpu->id}});
  page.family("idle_since_timestamp_seconds", "Since when the GPU has done no work.");
  for (const GpuView& view : snapshot.gpus) page.add(unix_seconds_of(view.idle_since), {{"gpu", view.gpu->id}});

  const auto groups = group_holders(snapshot, with_names);
  const auto per_holder = [&](std::string_view name, const char* help, Figure (*value_of)(const HolderGroup&)) {
    page.family(name, help);
    for (const auto& [key, group] : groups)
      page.add(value_of(group), {{"gpu", key[0]}, {"user", key[1]}, {"program", key[2]}});
  };
  per_holder("holder_memory_bytes", "The GPU's memory that a program holds.", [](auto& g) { return g.memory_bytes; });
  per_holder("holder_working", "Whether a program that holds the GPU works on it.",
             [](auto& g) { return g.works || g.rests ? Figure(g.works) : std::nullopt; });
  per_holder("holder_idle_since_timestamp_seconds", "Since when a program has held the GPU without working.",
             [](auto& g) { return unix_seconds_of(g.idle_since); });
}

void add_jobs(Exposition& page, std::span<const LiveJob> jobs, bool with_names) {
  using Figure = std::optional<double>;
  enum class Labelled { by_unit, by_user };
  const auto per_job = [&](std::string_view name, const char* help, Labelled labelled,
                           Figure (*value_of)(const LiveJob&)) {
    page.family(name, help);
    for (const LiveJob& job : jobs) {
      const std::string id = std::to_string(job.id);
      const std::string_view job_name = with_names ? job.name : std::string_view();
      const std::string_view user = with_names ? job.user : std::string_view();
      for (const std::string& gpu : job.gpus) {
        if (labelled == Labelled::by_unit) {
          page.add(value_of(job), {{"gpu", gpu}, {"job_id", id}, {"name", job_name}, {"unit", job.unit}});
        } else {
          page.add(value_of(job),
                   {{"gpu", gpu}, {"job_id", id}, {"name", job_name}, {"kind", name_of(job.kind)}, {"user", user}});
        }
      }
    }
  };
  per_job("job_throughput", "A running job's units of work a second.", Labelled::by_unit,
          [](auto& job) { return job.throughput; });
  per_job("job_throughput_per_watt", "A running job's units of work a joule.", Labelled::by_unit,
          [](auto& job) { return job.throughput_per_watt; });
  per_job("job_stalled", "Whether a job holds its GPU without progress.", Labelled::by_unit,
          [](auto& job) -> Figure { return job.stalled; });
  per_job("job_start_time_seconds", "When a running job started.", Labelled::by_user,
          [](auto& job) -> Figure { return to_unix_seconds(job.started); });
  per_job("job_used_joules", "The energy that a running job has used so far.", Labelled::by_user,
          [](auto& job) { return job.energy_joules; });
}

}  // namespace gpuwatt
