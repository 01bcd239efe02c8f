#pragma once

// What could not be committed at a stop waits beside the history, in a file for each batch, until the next start.

#include "daemon/history/backlog.hpp"

namespace gpuwatt::store {

/// Where even this finds no room, it leaves an empty file, so that the next start can report the loss.
Status set_aside(const std::string& history_path, const Batch& batch, WallTime now);

/// The paths, oldest first.
std::vector<std::string> unsaved_files(const std::string& history_path);

/// Empty if the file is, or is damaged.
std::optional<Batch> read_unsaved(const std::string& path);

}  // namespace gpuwatt::store
