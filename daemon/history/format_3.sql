-- Format 3 of the history, as changes to format 2.

-- An event's reason, as the API gives it under `why`.
ALTER TABLE event_rows ADD why TEXT;

-- Earlier events have only their sentence. Those of some types never held a name, so guests may read them.
UPDATE event_rows SET why = CASE
  WHEN type IN ('cap_pending', 'cap_cleared', 'cap_expired', 'cap_fitted', 'power_over_cap', 'policy_removed',
                'budget_exceeded', 'gpu_found', 'gpu_recovered', 'job_started', 'job_ended', 'stalled', 'clock_step',
                'overheating', 'cooled', 'clock_limit_set', 'clock_limit_reapplied', 'clock_limit_released',
                'clock_limit_unreachable')
  THEN json_object('code', 'earlier_public_event', 'values', json_object('message', message))
  ELSE json_object('code', 'earlier_event', 'values', json_object(
    'summary', replace(type, '_', ' ') || coalesce(': ' || new_watts || ' W', ''), 'message', message))
END;

DROP VIEW events;
CREATE VIEW events AS SELECT
  id, time_ms / 1000.0 AS time, type, nullif(gpu, '') AS gpu, actor, message, old_watts, new_watts, why
FROM event_rows;
