#pragma once

// Of jobs, and of who works on a card.

#include "common/reason.hpp"

namespace gpuwatt::why {

// Parts of the sentences below.
GPUWATT_WORDING(job_named, "job {id} ({name})", "job {id}");
GPUWATT_WORDING(job_unnumbered, "{name}", "a job");
GPUWATT_WORDING(program_in_folder, "{program} in {folder}");
GPUWATT_WORDING(job_length, "{length:public}");
GPUWATT_WORDING(job_length_and_energy, "{length:public} and {kwh} kWh");
GPUWATT_WORDING(job_length_and_estimate, "{length:public} and about {kwh} kWh");

GPUWATT_WORDING(job_started, "{job} started");
GPUWATT_WORDING(job_observed, "{job} is recorded from its start, after {so_far}");
GPUWATT_WORDING(job_ended, "{job} {state:public} after {so_far}");
GPUWATT_WORDING(job_exited, "{job} failed with exit status {status} after {so_far}");
GPUWATT_WORDING(job_lost,
                "{job} stopped reporting after {so_far}: it was killed or suspended, or its machine went down");
GPUWATT_WORDING(job_stalled, "{job} holds the GPU, but makes no progress, after {so_far}");
GPUWATT_WORDING(job_idle, "{job} holds the GPU, but has not worked for {idle:public}, after {so_far}");
GPUWATT_WORDING(job_resumed, "{job} works again");

GPUWATT_WORDING(running_jobs_quota, "a user's quota is {jobs} running jobs: end one first");
GPUWATT_WORDING(daily_jobs_quota,
                "a user's quota is {jobs} jobs in 24 hours, and each {kibibytes} KiB of a report count as one more: "
                "ask for a token with the role report");
GPUWATT_WORDING(too_many_jobs, "{jobs} jobs are running already");
GPUWATT_WORDING(job_of_another, "job {id} is someone else's: only an admin may change it");
GPUWATT_WORDING(job_is_observed, "job {id} is observed by the daemon, and takes no reports");
GPUWATT_WORDING(job_is_over, "job {id} has ended");

}  // namespace gpuwatt::why
