#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "collectors/isolated/probe.hpp"
#include "common/json_fields.hpp"

namespace gpuwatt::isolated {

/// A child is started as: PROGRAM --collector-child RUNTIME LIBRARY...
inline constexpr std::string_view kChildFlag = "--collector-child";

/// The child's end of a SOCK_SEQPACKET pair, on which each message is a JSON object. A collector's child sends a report
/// once the library is loaded, another once it has GPUs, and then one for each byte that it receives. A report with a
/// `failure` is its last.
inline constexpr int kChildChannel = 3;

/// A child's first step: it takes the name "gpuwatt-NAME", dies with its parent, and leaves no core dump.
void become_child(std::string_view name);

/// Ends the child if its parent has gone.
void send_to_parent(const Json& message);

/// The child's main function. It ends through _exit, since a runtime's exit handlers may hang.
[[noreturn]] void serve_parent(const Runtime& runtime, const std::vector<std::string>& libraries);

}  // namespace gpuwatt::isolated
