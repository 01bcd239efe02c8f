#pragma once

#include <sys/types.h>

#include <algorithm>
#include <memory>
#include <string>

#include "common/units.hpp"
#include "daemon/history/records.hpp"
#include "daemon/history/sqlite.hpp"

namespace gpuwatt::store {

/// The write-ahead log is copied into the file once it is this large. The later that is, the fewer pages are copied
/// twice.
inline std::int64_t checkpoint_bytes(const Retention& retention) {
  return std::clamp<std::int64_t>(retention.max_bytes / 64, kMebibyte, 4 * kMebibyte);
}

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

  /// Rewrites a file of earlier versions, whose pages are larger. If it cannot, the file stays as it is.
  DatabaseStatus shrink_pages();

  /// Whether someone has deleted, renamed or replaced the open file.
  bool replaced() const;

  /// Of the file that is open for writing.
  std::int64_t page_bytes() const { return page_bytes_; }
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
  std::int64_t page_bytes_ = 0;
};

}  // namespace gpuwatt::store
