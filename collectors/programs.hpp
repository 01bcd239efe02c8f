#pragma once

// What a process runs, as people would name it, and which launch it belongs to.

#include <string>
#include <string_view>

#include "protocol/gpu.hpp"

namespace gpuwatt {

/// The file name of the program in a folder of procfs: "python3.12", also where it calls itself "pt_main_thread".
std::string program_file_name(const std::string& folder);

/// The script or module in an interpreter's command line, whose words end in NUL; empty for any other program.
/// Where a title has replaced the command line, it is the program that the title names: "vllm" for "VLLM::Worker_TP0".
std::string script_of(std::string_view command_line);

/// Fills `name`, `script`, `folder`, `aliases` and `origin.launch`, and keeps none of the arguments. It may block for
/// good: reading a command line takes a lock that a process which hangs in the driver may hold.
Process describe_program(const std::string& proc_root, int pid);

/// Names the launch that began with this process.
std::string launch_id(const std::string& proc_root, int pid);

}  // namespace gpuwatt
