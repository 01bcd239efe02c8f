#include "tools/loadgen/plan.hpp"

#include <fmt/format.h>

#include <cmath>
#include <functional>

#include "common/units.hpp"
#include "tools/loadgen/kernel_interface.hpp"

namespace gpuwatt::loadgen {
namespace {

constexpr int kValueBytes = 2;
constexpr unsigned kFullSide = 8192;
constexpr unsigned kFullTokens = 8192;
constexpr unsigned kFullCopyValues = 1U << 30;
constexpr unsigned kFewestCopyValues = 1U << 16;

/// Inputs with the same `role` get the same values, so that one reference serves every layer.
Buffer add_input(Plan& plan, unsigned values, unsigned role) {
  return plan.buffers.emplace_back(Buffer{plan.buffers.size(), values, kernel::scramble(role + 1)});
}

Buffer add_output(Plan& plan, unsigned values) {
  return plan.buffers.emplace_back(Buffer{plan.buffers.size(), values, 0});
}

Plan plan_matrix(unsigned side) {
  Plan plan{.size = fmt::format("{0} x {0} x {0}", side), .work_per_round = 2 * std::pow(side, 3) / 1e12};
  const unsigned values = side * side;
  plan.rounds = {
      {{Kernel::matrix, add_output(plan, values), add_input(plan, values, 0), add_input(plan, values, 1), side}}};
  return plan;
}

Plan plan_memory(unsigned values) {
  const double bytes = static_cast<double>(values) * kValueBytes;
  Plan plan{.size = fmt::format("2 x {:g} MiB", bytes / kMebibyte), .work_per_round = 2 * bytes / 1e9};
  plan.rounds = {{{Kernel::copy, add_output(plan, values), add_input(plan, values, 0)}}};
  return plan;
}

/// A round is one layer of a Llama-like model. Its backward pass is taken to be the forward pass twice over: the same
/// arithmetic and traffic, without the transposes. Attention's own products and the embedding are left out.
Plan plan_train(unsigned tokens, const Transformer& model) {
  Plan plan{
      .size = fmt::format("{} layers of {} x {}, {} tokens a step", model.layers, model.width, model.hidden, tokens),
      .work_per_round = static_cast<double>(tokens) / model.layers};
  plan.notes = {"train is a proxy: a transformer's products and memory-bound passes, not a real model."};
  const unsigned square = model.width * model.width;
  const unsigned oblong = model.width * model.hidden;
  const auto narrow = add_output(plan, tokens * model.width);
  const auto wide = add_output(plan, tokens * model.hidden);
  // Adam moves about 24 bytes a parameter, and `gate` 6 bytes a value.
  const unsigned state = 4 * (4 * square + 3 * oblong);
  const Operation update{Kernel::gate, add_output(plan, state), add_input(plan, state, 0), add_input(plan, state, 1)};

  for (unsigned layer = 0; layer < model.layers; ++layer) {
    const auto x = add_input(plan, narrow.values, 2);
    const auto y = add_input(plan, narrow.values, 3);
    const auto g = add_input(plan, wide.values, 4);
    const auto u = add_input(plan, wide.values, 5);
    const auto project = [&](const Buffer& out, const Buffer& in, unsigned weights) {
      return Operation{Kernel::matrix, out, in, add_input(plan, weights, 6), in.values / tokens};
    };
    const Operation norm{Kernel::copy, narrow, x};
    const Operation rotate{Kernel::copy, narrow, y};
    const Operation residual{Kernel::gate, narrow, x, y};
    const Round attention{norm,
                          project(narrow, x, square),
                          project(narrow, x, square),
                          project(narrow, x, square),
                          rotate,
                          rotate,
                          project(narrow, y, square),
                          residual};
    const Round feed_forward{norm,
                             project(wide, x, oblong),
                             project(wide, x, oblong),
                             {Kernel::gate, wide, g, u},
                             project(narrow, g, oblong),
                             residual};
    auto& round = plan.rounds.emplace_back();
    for (int pass = 0; pass < 3; ++pass) {
      round.insert(round.end(), attention.begin(), attention.end());
      round.insert(round.end(), feed_forward.begin(), feed_forward.end());
    }
    round.push_back(update);
  }
  return plan;
}

/// A quarter of what is free is left to the runtime and the desktop.
Result<Plan> fit_plan(const std::function<Plan(unsigned)>& make, unsigned full, unsigned least,
                      std::int64_t free_bytes) {
  for (unsigned size = full;; size /= 2) {
    auto plan = make(size);
    if (plan.bytes() <= free_bytes / 4 * 3) {
      if (size < full) {
        plan.notes.push_back(
            fmt::format("With {} MiB of VRAM free the workload was cut to {}, so caches count for more.",
                        free_bytes / kMebibyte, plan.size));
      }
      return plan;
    }
    if (size <= least) {
      return Error{Fault::not_supported,
                   fmt::format("the workload needs {} MiB of free VRAM and the card has {}; is a job running on it?",
                               plan.bytes() / 3 * 4 / kMebibyte + 1, free_bytes / kMebibyte)};
    }
  }
}

Expected reference_product(const Operation& operation, unsigned position) {
  const unsigned columns = operation.b.values / operation.depth;
  const unsigned a = position / columns * operation.depth;
  const unsigned b = position % columns * operation.depth;
  double sum = 0;
  double magnitude = 0;
  for (unsigned k = 0; k < operation.depth; ++k) {
    const double term = kernel::random_value(operation.a.seed, a + k) * kernel::random_value(operation.b.seed, b + k);
    sum += term;
    magnitude += std::abs(term);
  }
  return {sum, std::abs(sum) * 0x1p-7 + magnitude * 0x1p-14};
}

}  // namespace

std::int64_t Plan::bytes() const {
  std::int64_t values = 0;
  for (const auto& buffer : buffers) values += buffer.values;
  return values * kValueBytes;
}

std::string_view unit_of(std::string_view workload) {
  if (workload == "train") return "tokens";
  return workload == "matrix" ? "TFLOP" : "GB";
}

Result<Plan> plan_workload(std::string_view workload, std::int64_t free_bytes, const Transformer& model) {
  Result<Plan> plan = bad_input(fmt::format("there is no workload called {}", workload));
  if (workload == "matrix") plan = fit_plan(plan_matrix, kFullSide, kernel::kTileColumns, free_bytes);
  if (workload == "memory") plan = fit_plan(plan_memory, kFullCopyValues, kFewestCopyValues, free_bytes);
  if (workload == "train") {
    plan = fit_plan([&](unsigned tokens) { return plan_train(tokens, model); }, kFullTokens, kernel::kTileRows,
                    free_bytes);
  }
  if (plan) plan->unit = unit_of(workload);
  return plan;
}

Expected reference_value(const Operation& operation, unsigned position) {
  if (operation.kernel == Kernel::matrix) return reference_product(operation, position);
  const double a = kernel::random_value(operation.a.seed, position);
  if (operation.kernel == Kernel::copy) return {a, 0};
  const double gated = a * kernel::random_value(operation.b.seed, position) + a;
  return {gated, std::abs(gated) * 0x1p-7};
}

}  // namespace gpuwatt::loadgen
