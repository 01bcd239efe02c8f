#include "daemon/control/state_thread.hpp"

#include "protocol/wording/caps.hpp"

namespace gpuwatt {

StateThread::StateThread(StateFile file, std::shared_ptr<Mailbox> mailbox)
    : file_(std::make_shared<StateFile>(std::move(file))), mailbox_(std::move(mailbox)) {}

SavedState StateThread::load(Recorder& recorder) {
  SavedState state = file_->load();
  problem_ = file_->problem();
  if (file_->found_damaged())
    recorder.announce(make_event(Instant::now(), EventType::state_damaged, "", why::state_damaged(state.damage)));
  return state;
}

// In these, `this` is used only by the inner task, on the control thread.

void StateThread::start_save(const SavedState& state) {
  worker_->post([this, state, file = file_, mailbox = mailbox_] {
    const Status outcome = file->save(state);
    mailbox->post([this, outcome, problem = file->problem()] {
      problem_ = problem;
      intents_->finish_save(outcome);
    });
  });
}

void StateThread::check_file() {
  if (std::exchange(checking_, true)) return;
  mailbox_->expect_routine();
  worker_->post([this, file = file_, mailbox = mailbox_] {
    mailbox->post_routine([this, needed = file->needs_saving()] {
      checking_ = false;
      if (needed) intents_->save_again();
    });
  });
}

void StateThread::close() {
  worker_->post([file = file_, state = intents_->state(), unsaved = intents_->unsaved()] {
    if (unsaved || file->needs_saving()) (void)file->save(state);  // A failure is in the log.
  });
  worker_.reset();
}

}  // namespace gpuwatt
