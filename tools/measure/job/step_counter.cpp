#include "tools/measure/job/step_counter.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <filesystem>
#include <utility>
#include <vector>

#include "tools/measure/stoppable_thread.hpp"

namespace gpuwatt::embedded {
std::string_view sitecustomize();
}  // namespace gpuwatt::embedded

namespace gpuwatt::measure {
namespace {

// A write to a disk's page can block, or kill its writer when the disk is full.
constexpr std::string_view kSharedMemory = "/dev/shm/";
constexpr std::string_view kFolderPrefix = "gpuwatt-steps-";
constexpr const char* kHookFile = "/sitecustomize.py";
constexpr const char* kCountsFolder = "/counts/";

bool is_unlocked(const Descriptor& file) {
  return flock(file.get(), LOCK_EX | LOCK_NB) == 0;
}

void remove_folder(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

void remove_abandoned_folders() {
  for (const auto& name : list_folder(std::string(kSharedMemory))) {
    if (!name.starts_with(kFolderPrefix)) continue;
    const auto path = std::string(kSharedMemory) + name;
    const auto folder = Descriptor::open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
    struct stat status {};
    const bool own = folder && fstat(folder.get(), &status) == 0 && status.st_uid == geteuid();
    if (own && path_exists(path + kHookFile) && is_unlocked(folder)) remove_folder(path);
  }
}

}  // namespace

Result<std::unique_ptr<StepCounter>> StepCounter::make() {
  remove_abandoned_folders();
  auto path = std::string(kSharedMemory).append(kFolderPrefix).append("XXXXXX");
  if (mkdtemp(path.data()) == nullptr) return file_error("make a folder in", kSharedMemory);
  auto counter = std::make_unique<StepCounter>(path, Descriptor::open(path, O_RDONLY | O_DIRECTORY));
  if (flock(counter->lock_.get(), LOCK_SH) != 0 || mkdir((path + kCountsFolder).c_str(), S_IRWXU) != 0)
    return file_error("write in", path);
  const auto hook = Descriptor::open(path + kHookFile, O_WRONLY | O_CREAT, S_IRUSR);
  if (!hook || !write_all(hook.get(), embedded::sitecustomize())) return file_error("write in", path);
  return counter;
}

StepCounter::~StepCounter() {
  remove_folder(folder_);
}

StepCounter::Launch& StepCounter::launch_of(const Record& record) {
  auto found = launches_.find(record.first_step);
  if (found == launches_.end()) {
    found = launches_.upper_bound(record.started);
    // A script may run one training as a child, and then the next itself.
    if (found == launches_.end() || (found->second.steps_of_ended && found->second.last_step < record.first_step))
      found = launches_.try_emplace(record.first_step, Launch{steps_}).first;
  }
  found->second.last_step = std::max(found->second.last_step, record.last_step);
  return found->second;
}

void StepCounter::add(const Record& record, ProgressLog& log) {
  const auto reach = [&](double steps, double from, double to) {
    if (steps <= steps_) return;
    log.add_steps({std::min(from, to), to, steps - steps_});
    steps_ = steps;
    last_step_ = std::max(last_step_, to);
  };
  const double before = launch_of(record).steps_before;
  reach(before + 1, record.first_step, record.first_step);  // When the first step began is not known.
  reach(before + record.steps, last_step_, record.last_step);
}

void StepCounter::read(ProgressLog& log) {
  std::vector<std::pair<Record, bool>> records;  // With whether the process has ended.
  bool expected = false;
  for (const auto& name : list_folder(folder_ + kCountsFolder)) {
    const auto path = folder_ + kCountsFolder + name;
    const auto file = Descriptor::open(path, O_RDONLY | O_NONBLOCK);
    const auto read_into = [&](Record& into) { return pread(file.get(), &into, sizeof into, 0) == sizeof into; };
    Record record;
    Record again;
    if (!read_into(record)) continue;
    const bool ended = is_unlocked(file);
    expected = expected || (!ended && record.steps >= 0);
    // The job may be writing it.
    if (!read_into(again) || again != record) continue;
    if (ended) unlink(path.c_str());
    if (record.steps < 0) log.lose_steps();
    // In a time namespace of its own, the job has another clock.
    if (record.steps > 0 && record.last_step <= steady_seconds()) records.emplace_back(record, ended);
  }
  log.expect_steps(expected ? std::optional(steady_seconds()) : std::nullopt);
  std::ranges::sort(records, {}, [](const auto& entry) { return entry.first.last_step; });
  for (const auto& [record, ended] : records) {
    add(record, log);
    log.note_activity(record.last_step);
    if (!ended) continue;
    auto& first = launch_of(record).steps_of_ended;
    if (std::abs(first.value_or(record.steps) - record.steps) > 1) log.doubt_steps();
    first = first.value_or(record.steps);
  }
}

}  // namespace gpuwatt::measure
