#include "tools/loadgen/executor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace gpuwatt::loadgen {
namespace {

constexpr unsigned kBlockValues = kernel::kBlockThreads * kernel::kChunkValues;
constexpr unsigned kTileValues = kernel::kTileRows * kernel::kTileColumns;
constexpr unsigned kNotANumber = 0xffffffff;

// A display's watchdog allows a launch about 2 s. These give each processor at most 9 GFLOP or 64 MiB of output, which
// takes a tenth of a second on the slowest integrated GPUs, and they leave large cards' launches whole.
constexpr unsigned kTilesPerLaunch = 16;
constexpr unsigned kStreamBlocksPerLaunch = 16384;
// The vendor's kernels are faster, and lose speed on narrow operands. This leaves a product whole on 32 processors.
constexpr unsigned kTilesPerBlasCall = 64;

constexpr unsigned kSummaryBlocks = 8;

}  // namespace

Executor::~Executor() {
  runtime_.calls.synchronize();
  for (const auto address : allocations_) runtime_.calls.release(address);
  for (void* const module : modules_) runtime_.calls.unload_module(module);
}

template <typename... Arguments>
Status Executor::launch(void* function, unsigned blocks, unsigned blocks_per_processor, Arguments... arguments) {
  const unsigned most = blocks_per_processor * std::max(device_.processors, 1);
  const int shared_bytes = function == matrix_ ? matrix_shared_bytes_ : 0;
  for (unsigned first = 0; first < blocks; first += most) {
    std::array<void*, sizeof...(Arguments) + 1> addresses{&first, &arguments...};
    const int result = runtime_.calls.launch(function, std::min(most, blocks - first), 1, 1, kernel::kBlockThreads, 1,
                                             1, shared_bytes, nullptr, addresses.data(), nullptr);
    if (result != 0) return runtime_.check(result, "launch a kernel");
  }
  return {};
}

Result<void*> Executor::load_module(const std::string& source) {
  const auto code = runtime_.compiler.compile(source, device_.architecture);
  if (!code) return code.error();
  void* module = nullptr;
  if (auto loaded = runtime_.check(runtime_.calls.load_module(&module, code->data()), "load the kernels"); !loaded) {
    return loaded.error();
  }
  return modules_.emplace_back(module);
}

Result<DeviceAddress> Executor::allocate(std::size_t bytes) {
  DeviceAddress address = 0;
  if (const int result = runtime_.calls.allocate(&address, bytes); result != 0) {
    return runtime_.check(result, fmt::format("allocate {} bytes of VRAM", bytes)).error();
  }
  return allocations_.emplace_back(address);
}

Status Executor::load(const Plan& plan) {
  const auto module = load_module(stream_source());
  if (!module) return module.error();
  for (const auto& [function, name] : {std::pair{&fill_, "fill"}, std::pair{&copy_, "copy"}, std::pair{&gate_, "gate"},
                                       std::pair{&summarize_, "summarize"}}) {
    if (auto found = runtime_.check(runtime_.calls.find_function(function, *module, name), "find a kernel"); !found) {
      return found;
    }
  }
  for (const auto& buffer : plan.buffers) {
    const auto address = allocate(buffer.values / kernel::kChunkValues * sizeof(kernel::Chunk));
    if (!address) return address.error();
    if (buffer.seed == 0) continue;
    auto filled = launch(fill_, buffer.values / kBlockValues, kStreamBlocksPerLaunch, *address, buffer.seed);
    if (!filled) return filled;
  }
  const auto& longest = *std::ranges::max_element(plan.rounds, {}, &Round::size);
  if (const auto summaries = allocate(longest.size() * sizeof(kernel::Summary)); !summaries) return summaries.error();
  return wait();
}

Status Executor::use_units(MatrixUnits units) {
  const int stages = ring_stages(units, device_.shared_bytes);
  const auto module = load_module(matrix_source(units, stages));
  if (!module) return module.error();
  matrix_shared_bytes_ = stages * kernel::kStageBytes;
  int result = runtime_.calls.find_function(&matrix_, *module, "matrix");
  if (result == 0) result = runtime_.calls.allow_shared_bytes(matrix_, matrix_shared_bytes_);
  return runtime_.check(result, "set up the matrix kernel");
}

Status Executor::queue_on_blas(Product product) {
  const unsigned most_values = kTilesPerBlasCall * kTileValues * std::max(device_.processors, 1);
  const int most_rows = static_cast<int>(std::bit_floor(most_values / product.columns));
  for (int left = product.rows; left > 0; left -= product.rows) {
    product.rows = std::min(left, most_rows);
    if (auto queued = blas_->queue(product); !queued) return queued;
    product.a += sizeof(std::uint16_t) * product.rows * product.depth;
    product.out += sizeof(std::uint16_t) * product.rows * product.columns;
  }
  return {};
}

Status Executor::queue(const Operation& operation) {
  const auto out = allocations_[operation.out.number];
  const auto a = allocations_[operation.a.number];
  const auto b = allocations_[operation.b.number];
  if (operation.kernel == Kernel::matrix) {
    const auto depth = static_cast<int>(operation.depth);
    const auto rows = static_cast<int>(operation.a.values / operation.depth);
    const auto columns = static_cast<int>(operation.b.values / operation.depth);
    if (blas_) return queue_on_blas({out, a, b, rows, columns, depth});
    return launch(matrix_, operation.out.values / kTileValues, kTilesPerLaunch, out, a, b, rows, columns, depth);
  }
  const unsigned blocks = operation.out.values / kBlockValues;
  if (operation.kernel == Kernel::copy) return launch(copy_, blocks, kStreamBlocksPerLaunch, out, a);
  return launch(gate_, blocks, kStreamBlocksPerLaunch, out, a, b);
}

Status Executor::queue(const Round& round) {
  for (const auto& operation : round) {
    if (auto queued = queue(operation); !queued) return queued;
  }
  return {};
}

Result<std::vector<kernel::Summary>> Executor::run_and_summarize(const Round& round) {
  const auto& calls = runtime_.calls;
  std::vector<kernel::Summary> summaries(round.size());
  const std::size_t bytes = summaries.size() * sizeof(kernel::Summary);
  auto slot = allocations_.back();
  auto status = runtime_.check(calls.set_words(slot, 0, bytes / sizeof(unsigned)), "clear VRAM");
  for (const auto& operation : round) {
    const auto out = allocations_[operation.out.number];
    if (status) status = runtime_.check(calls.set_words(out, kNotANumber, operation.out.values / 2), "clear VRAM");
    if (status) status = queue(operation);
    if (status) {
      status = launch(summarize_, kSummaryBlocks * std::max(device_.processors, 1), kSummaryBlocks, slot, out,
                      operation.out.values / kernel::kChunkValues);
    }
    slot += sizeof(kernel::Summary);
  }
  if (status) status = wait();
  if (status) status = runtime_.check(calls.download(summaries.data(), allocations_.back(), bytes), "read the results");
  if (!status) return status.error();
  return summaries;
}

Status Executor::wait() {
  return runtime_.check(runtime_.calls.synchronize(), "finish the kernels");
}

}  // namespace gpuwatt::loadgen
