#pragma once

// Puts samples into the file, within the caller's transaction.

#include "daemon/history/backlog.hpp"

namespace gpuwatt::store {

void write_batch(Database& database, const Batch& batch);

/// Stores a batch's cards and samples, and rolls up the minutes that they complete.
void write_samples(Database& database, const Batch& batch);

/// Rolls up the unfinished minute too, so that the views of a stopped daemon agree with one another.
void roll_up_everything(Database& database);

}  // namespace gpuwatt::store
