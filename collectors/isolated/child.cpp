#include "collectors/isolated/child.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "protocol/codec.hpp"

namespace gpuwatt::isolated {
namespace {

/// A runtime that crashes does so at every restart, and WSL copies each core dump to the Windows disk.
void exit_without_core_dump_on_crash() {
  for (const int signal : {SIGSEGV, SIGBUS, SIGABRT, SIGILL, SIGFPE, SIGTRAP}) {
    std::signal(signal, [](int number) { ::_exit(128 + number); });
  }
}

void die_with_parent() {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  pollfd channel{kChildChannel, 0, 0};  // The parent may have died before that.
  if (::poll(&channel, 1, 0) != 0) ::_exit(1);
}

[[noreturn]] void exit_with_failure(LibraryReport report, std::string failure) {
  report.failure = std::move(failure);
  report.gpus.clear();
  send_to_parent(encode(report));
  ::_exit(1);
}

void await_request() {
  char request = 0;
  ssize_t count = 0;
  do {
    count = ::recv(kChildChannel, &request, 1, 0);
  } while (count < 0 && errno == EINTR);
  if (count <= 0) ::_exit(0);
}

}  // namespace

void become_child(std::string_view name) {
  die_with_parent();
  exit_without_core_dump_on_crash();
  ::prctl(PR_SET_NAME, fmt::format("gpuwatt-{}", name).c_str());
  std::setvbuf(stdout, nullptr, _IONBF, 0);  // What a runtime prints just before it dies is the diagnosis.
}

void send_to_parent(const Json& message) {
  if (!write_all(kChildChannel, dump_json(message))) ::_exit(1);
}

void serve_parent(const Runtime& runtime, const std::vector<std::string>& libraries) {
  become_child(runtime.name);

  LibraryReport report;
  const auto library = SharedLibrary::open(libraries);
  if (!library) exit_with_failure(report, library.error().message());
  report.library = library->path();

  const auto probe = runtime.make_probe();
  SymbolBinder binder(*library);
  probe->bind(binder);
  if (!binder.missing().empty()) exit_with_failure(report, "it does not export " + binder.missing());
  report.missing_optional = binder.missing_optional();
  send_to_parent(encode(report));

  report.version = probe->version();
  auto gpus = probe->start();
  if (!gpus) exit_with_failure(report, gpus.error().message());
  report.gpus = std::move(*gpus);

  for (;; await_request()) {
    for (std::size_t index = 0; index < report.gpus.size(); ++index) {
      Sample& sample = report.gpus[index].sample;
      const Sample before = std::exchange(sample, within_bounds(probe->read(index)));
      // Handles do not outlive a reset or an update of the Windows driver. A new process gets new ones.
      if (sample == Sample{} && before != Sample{}) exit_with_failure(report, "a GPU stopped answering");
    }
    send_to_parent(encode(report));
  }
}

}  // namespace gpuwatt::isolated
