#pragma once

#include <sys/types.h>

#include <memory>
#include <string>

#include "daemon/history/records.hpp"
#include "daemon/history/sqlite.hpp"

namespace gpuwatt::store {

inline constexpr std::int64_t kPageBytes = 4096;
/// The write-ahead log is copied into the file once it holds this many pages.
inline constexpr std::int64_t kCheckpointPages = 256;

/// The database on disk, with a connection that writes and one that reads. It does no locking of its own.
class HistoryFile {
 public:
  explicit HistoryFile(std::string path) : path_(std::move(path)) {}

  /// Opens, creates or migrates the file. If it can be read but not written, this fails and leaves a reader.
  DatabaseStatus open();
  /// Leaves the file and its log as they are.
  void abandon();
  /// Empties the log into the file.
  void close();
  /// Closes the file and renames it, with its log. Gives its new path.
  Result<std::string> move_aside();

  /// Whether someone has deleted, renamed or replaced the open file.
  bool replaced() const;

  /// Null while the file is not open for that.
  Database* writer() const { return writer_.get(); }
  Database* reader() const { return reader_.get(); }

  // These may be called from any thread.

  const std::string& path() const { return path_; }
  std::int64_t bytes() const;
  std::int64_t log_bytes() const;
  /// The problem in words, with what to do about it.
  Problem explain(const Failure& failure) const;

 private:
  DatabaseStatus inspect() const;
  DatabaseStatus open_writer();
  DatabaseStatus open_reader();

  const std::string path_;
  std::unique_ptr<Database> writer_;
  std::unique_ptr<Database> reader_;
  ino_t inode_ = 0;
};

}  // namespace gpuwatt::store
