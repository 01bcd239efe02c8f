#pragma once

#include <csignal>
#include <string>
#include <vector>

#include "apps/gpuwatt/views/output.hpp"

namespace gpuwatt::cli {

/// The whole terminal, for a live view. It is given back as it was on destruction, on any signal that ends the program
/// and can be caught, and while Ctrl-Z has it stopped. There is one at a time, made before any other thread.
class Screen {
 public:
  explicit Screen(Output& output);
  ~Screen();
  Screen(const Screen&) = delete;
  Screen& operator=(const Screen&) = delete;

  /// Whether it has to be drawn again: it was resized, or given back meanwhile.
  bool stale() const;
  std::size_t columns() const { return output_.columns(80); }
  std::size_t rows() const { return output_.rows(24); }

  /// Cuts off what does not fit. In the background it draws nothing.
  Status draw(const std::vector<std::string>& lines);

  /// What was typed within `patience`; nothing once the terminal is gone. Signals are taken only here.
  std::optional<std::string> read_keys(Duration patience);

 private:
  Output& output_;
  sigset_t mask_{};  ///< As it was.
  std::pair<std::size_t, std::size_t> drawn_size_;
};

}  // namespace gpuwatt::cli
