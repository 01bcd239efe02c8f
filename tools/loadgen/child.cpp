#include "tools/loadgen/child.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include <chrono>

#include "collectors/isolated/child.hpp"
#include "protocol/codec.hpp"

namespace gpuwatt::loadgen {
namespace {

using isolated::send_to_parent;

Status generate(const Runtime& runtime, const ChildTask& task, Progress progress) {
  if (task.device >= runtime.devices.size()) return Error{Fault::driver, "the runtime no longer sees the card"};
  const auto& device = runtime.devices[task.device];
  const auto started = Generator::start(runtime, device, {task.workload, task.multiplier});
  if (!started) return started.error();
  Generator& generator = **started;
  progress.architecture = device.architecture;
  progress.size = generator.plan().size;
  progress.notes = generator.plan().notes;
  progress.kernels = generator.blas_path().empty() ? Kernels::builtin : Kernels::vendor;
  progress.matrix_kernel = generator.matrix_kernel();
  progress.blas_library = generator.blas_path();
  // The smallest buffer holds a few messages. So when the parent is stopped, as by Ctrl-Z, the load stops too.
  const int bytes = 0;
  ::setsockopt(isolated::kChildChannel, SOL_SOCKET, SO_SNDBUF, &bytes, sizeof bytes);
  while (true) {
    progress.steady_seconds =
        std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    progress.rounds_checked = generator.rounds_checked();
    send_to_parent(encode(progress));
    const auto batch = generator.run_batch();
    if (!batch) return batch.error();
    progress.work += *batch;
  }
}

Status do_task(const ChildTask& task, const std::vector<std::string>& paths) {
  const auto runtime = task.hip ? Runtime::open_hip(paths.at(0)) : Runtime::open_cuda(paths);
  if (!runtime) return runtime.error();
  const GeneratorInfo info{runtime->name, runtime->path, runtime->compiler.path()};
  if (!task.workload.empty()) return generate(*runtime, task, {info});
  send_to_parent(encode(Inventory{info, runtime->version, runtime->devices}));
  return {};
}

}  // namespace

std::optional<int> run_generator_child(int argc, char** argv) {
  if (argc < 2 || argv[1] != kGeneratorChildFlag) return std::nullopt;
  const auto task = parse_json(argc > 2 ? argv[2] : "");
  if (!task) {
    fmt::print(stderr, "{} is for gpuwatt's own use\n", kGeneratorChildFlag);
    return 2;
  }
  isolated::become_child("load");
  if (const auto done = do_task(decode<ChildTask>(*task), {argv + 3, argv + argc}); !done) {
    send_to_parent(encode(ChildFailure{done.error().message(), static_cast<int>(done.error().fault)}));
  }
  ::_exit(0);  // A runtime's exit handlers may hang.
}

}  // namespace gpuwatt::loadgen
