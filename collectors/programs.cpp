#include "collectors/programs.hpp"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <filesystem>

#include "collectors/procfs.hpp"
#include "common/files.hpp"
#include "common/text.hpp"

namespace gpuwatt {
namespace {

constexpr int kMaxLaunchDepth = 8;

/// The options of interpreters other than Python are many, and a value of one may be a secret. So only a file of their
/// language counts.
constexpr auto kLanguages = std::to_array<std::pair<std::string_view, std::string_view>>({{"node", ".js"},
                                                                                          {"node", ".mjs"},
                                                                                          {"julia", ".jl"},
                                                                                          {"ruby", ".rb"},
                                                                                          {"perl", ".pl"},
                                                                                          {"lua", ".lua"},
                                                                                          {"java", ".jar"},
                                                                                          {"bash", ".sh"},
                                                                                          {"sh", ".sh"}});

/// Programs that start the ranks of one run, and end with it.
constexpr std::array kRankLaunchers{"torchrun",        "pt_elastic",  "*.distributed.*", "*.launcher.*", "*.launch",
                                    "launch.py",       "launcher.py", "accelerate*",     "deepspeed",    "composer",
                                    "horovodrun",      "mpirun*",     "mpiexec*",        "orte[dr]*",    "prte[dr]*",
                                    "hydra_pmi_proxy", "raylet"};
constexpr std::array kShells{"sh", "bash", "dash", "zsh", "env", "numactl", "timeout"};
/// Folders that say nothing of the project that holds them.
constexpr std::array kCommonFolders{"src", "bin", "app", "scripts", "tools", "dist", "build", "lib"};

bool matches_any(const auto& patterns, const std::string& name) {
  return std::ranges::any_of(patterns, [&](const char* pattern) { return ::fnmatch(pattern, name.c_str(), 0) == 0; });
}

/// Under Wine, a path has backslashes.
std::string last_part_of(std::string_view path) {
  constexpr std::size_t kMaxNameBytes = 255;
  return printable(path.substr(path.find_last_of("/\\") + 1, kMaxNameBytes));
}

bool is_python(std::string_view name) {
  return name.starts_with("python") || name.starts_with("pypy");
}

std::string_view python_script(const std::vector<std::string_view>& words) {
  for (std::size_t at = 1; at < words.size() && words[at] != "-"; ++at) {
    const auto word = words[at];
    if (!word.starts_with('-')) return word;
    const auto with_value = word.starts_with("--") ? std::string_view::npos : word.find_first_of("cmWX");
    if (with_value == std::string_view::npos) continue;
    auto value = word.substr(with_value + 1);
    if (value.empty() && ++at < words.size()) value = words[at];
    if (word[with_value] == 'm') return value;
    if (word[with_value] == 'c') break;
  }
  return {};
}

std::string_view script_path(std::string_view command_line) {
  const auto words = split(command_line, '\0');
  const std::string program = last_part_of(words.front());
  if (is_python(program)) return python_script(words);
  for (const auto word : words) {
    for (const auto& [interpreter, suffix] : kLanguages) {
      if (program.starts_with(interpreter) && word.ends_with(suffix)) return word;
    }
  }
  return {};
}

/// The program in "VLLM::Worker_TP0" or "gunicorn: worker [app]". The rest differs by rank and from task to task.
std::string program_in_title(std::string_view command_line) {
  const auto title = command_line.substr(0, command_line.find('\0'));
  const auto end = title.find_first_of(": /\\");
  if (end == std::string_view::npos || !(title.substr(end).starts_with("::") || title.substr(end).starts_with(": ")))
    return {};
  return to_lower(last_part_of(title.substr(0, end)));
}

/// One process, while its ancestors are looked at.
struct Running {
  Running(const std::string& proc_root, int its_pid)
      : pid(its_pid),
        folder(fmt::format("{}/{}", proc_root, pid)),
        parent(static_cast<int>(status_number(folder, "PPid").value_or(0))),
        name(program_file_name(folder)) {
    if (auto text = read_file(folder + "/cmdline")) command_line = *std::move(text);
    script = script_of(command_line);
    // A title is one word, padded with NULs.
    const std::string title(trim(command_line));
    const bool one_word = !title.empty() && title.find('\0') == std::string::npos;
    retitled = one_word && (!script.empty() || (is_python(name) && !is_python(last_part_of(title))));
    if (retitled && script.empty()) script = last_part_of(title.substr(0, title.find(' ')));
  }

  /// A worker that Python's multiprocessing started runs its parent's script.
  bool is_spawned() const {
    return command_line.find("--multiprocessing-fork") != std::string::npos ||
           command_line.find("from multiprocessing.forkserver") != std::string::npos;
  }

  bool is_worker_of(const Running& other) const {
    const bool titled_worker = retitled && command_line.find("::") != std::string::npos;
    if (is_spawned() || titled_worker) return other.retitled || is_python(last_part_of(other.command_line.c_str()));
    return !name.empty() && name == other.name && script == other.script;
  }

  int pid;
  std::string folder;
  int parent;
  std::string name;
  std::string command_line;
  std::string script;
  bool retitled = false;
};

/// Where the script was started from. Hydra and others change the working folder afterwards.
std::string starting_folder(const Running& process, const std::string& script) {
  if (!path_exists(fmt::format("{}/cwd/{}", process.folder, script)) && errno == ENOENT) {
    const auto variables = read_file(process.folder + "/environ");
    for (const auto variable : split(variables ? std::string_view(*variables) : "", '\0')) {
      if (variable.starts_with("PWD=/")) return std::string(variable.substr(4));
    }
  }
  return read_link(process.folder + "/cwd");
}

std::string project_folder(const Running& process) {
  const std::string script(script_path(process.command_line));
  const auto is_file = [&](const auto& language) { return script.ends_with(language.second); };
  if (!script.ends_with(".py") && std::ranges::none_of(kLanguages, is_file)) return {};
  const std::filesystem::path start = script.starts_with('/') ? "" : starting_folder(process, script);
  const auto own = (start / script).lexically_normal().parent_path();
  auto folder = own;
  while (matches_any(kCommonFolders, folder.filename())) folder = folder.parent_path();
  const std::string name = (folder.has_filename() ? folder : own).filename();
  return name == ".." ? "" : last_part_of(name);
}

/// The launcher of ranks above `process`, with nothing but wrappers in between; otherwise `process` itself.
int launcher_of(const std::string& proc_root, Running process) {
  const int own = process.pid;
  for (int depth = 0; depth < kMaxLaunchDepth && process.parent > 0; ++depth) {
    process = Running(proc_root, process.parent);
    // Further down from a step of Slurm's there may be one run after another.
    if (depth == 0 && process.name == "slurmstepd") return process.pid;
    if (matches_any(kRankLaunchers, process.script.empty() ? process.name : process.script)) return process.pid;
    if (!matches_any(kShells, process.name)) break;
  }
  return own;
}

}  // namespace

std::string program_file_name(const std::string& folder) {
  constexpr std::string_view kUnlinked = " (deleted)";  // Added once an upgrade has replaced the program.
  std::string target = read_link(folder + "/exe");
  if (target.ends_with(kUnlinked)) target.resize(target.size() - kUnlinked.size());
  return target.empty() ? read_stat(folder).thread_name : last_part_of(target);
}

std::string script_of(std::string_view command_line) {
  const std::string titled = program_in_title(command_line);
  return titled.empty() ? last_part_of(script_path(command_line)) : titled;
}

std::string launch_id(const std::string& proc_root, int pid) {
  return fmt::format("{}/{}/{}", read_text(proc_root + "/sys/kernel/random/boot_id"), pid,
                     read_stat(fmt::format("{}/{}", proc_root, pid)).start_ticks);
}

Process describe_program(const std::string& proc_root, int pid) {
  Running first(proc_root, pid);
  Process process{.pid = pid, .name = first.name, .script = first.script, .folder = project_folder(first)};
  const auto also_called = [&](const std::string& alias) {
    if (alias.empty() || alias == process.name || alias == process.script) return;
    if (std::ranges::count(process.aliases, alias) == 0) process.aliases.push_back(alias);
  };
  also_called(read_stat(first.folder).thread_name);
  also_called(last_part_of(first.command_line.c_str()));
  for (int depth = 0; depth < kMaxLaunchDepth && first.parent > 0; ++depth) {
    Running parent(proc_root, first.parent);
    if (!first.is_worker_of(parent)) break;
    first = std::move(parent);
    if (process.script.empty()) {
      process.script = first.script;
      process.folder = project_folder(first);
    }
    also_called(first.script);
  }
  process.origin.launch = launch_id(proc_root, launcher_of(proc_root, std::move(first)));
  return process;
}

}  // namespace gpuwatt
