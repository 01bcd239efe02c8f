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

-- The ids of the cards that an event about a policy or a job concerns, with spaces between them.
ALTER TABLE event_rows ADD gpus TEXT NOT NULL DEFAULT '';

-- A card that moves to an address where it has been before has two rows there, so ids are no longer unique.
CREATE TEMP TABLE cards AS SELECT * FROM card_rows;
DROP TABLE card_rows;
CREATE TABLE card_rows (
  number INTEGER PRIMARY KEY CHECK (number BETWEEN 1 AND 999),
  id TEXT NOT NULL, model TEXT NOT NULL, simulated INT NOT NULL,
  name TEXT NOT NULL, vendor TEXT NOT NULL, integrated INT NOT NULL,
  arrival INT NOT NULL  -- Greatest for the card that was last found under its id.
);
INSERT INTO card_rows SELECT * FROM temp.cards;
DROP TABLE temp.cards;

-- Which of the files that hold what could not be stored at a stop was taken in last.
ALTER TABLE mark_rows ADD unsaved_file TEXT NOT NULL DEFAULT '';

-- What caps saved, in mJ; the time that they cost, in microseconds; and the energy for which both are known, in mJ.
ALTER TABLE sample_rows ADD saved INT; ALTER TABLE sample_rows ADD lost INT;
ALTER TABLE sample_rows ADD covered INT;
ALTER TABLE minute_rows ADD saved INT; ALTER TABLE minute_rows ADD lost INT;
ALTER TABLE minute_rows ADD covered INT;
ALTER TABLE quarter_rows ADD saved INT; ALTER TABLE quarter_rows ADD lost INT;
ALTER TABLE quarter_rows ADD covered INT;
ALTER TABLE hour_rows ADD saved INT; ALTER TABLE hour_rows ADD lost INT;
ALTER TABLE hour_rows ADD covered INT;
ALTER TABLE hour_rows ADD saved_0 INT; ALTER TABLE hour_rows ADD saved_1 INT;
ALTER TABLE hour_rows ADD saved_2 INT; ALTER TABLE hour_rows ADD saved_3 INT;
ALTER TABLE hour_rows ADD lost_0 INT; ALTER TABLE hour_rows ADD lost_1 INT;
ALTER TABLE hour_rows ADD lost_2 INT; ALTER TABLE hour_rows ADD lost_3 INT;
ALTER TABLE hour_rows ADD covered_0 INT; ALTER TABLE hour_rows ADD covered_1 INT;
ALTER TABLE hour_rows ADD covered_2 INT; ALTER TABLE hour_rows ADD covered_3 INT;

-- Stretches of at most a day in which a card was measured, or was seen to rest. The key has the start.
CREATE TABLE watch_rows (key INTEGER PRIMARY KEY, to_ms INT NOT NULL, resting INT NOT NULL);

-- Earlier formats show that only by the quarter of an hour. An hour that lacks power readings had a resting card.
INSERT INTO watch_rows
SELECT min(quarter) * 900000000 + number,
  min(max(quarter) * 900000 + 900000, (SELECT rolled_until FROM mark_rows)), resting
FROM (
  SELECT *, quarter - row_number() OVER (PARTITION BY number, resting ORDER BY quarter) AS stretch FROM (
    SELECT key % 1000 AS number, key / 900000000 + column1 AS quarter,
      power_missing > 0 OR (power_min IS NULL AND energy IS NULL) AS rested,
      CASE column1 WHEN 0 THEN energy_0 WHEN 1 THEN energy_1 WHEN 2 THEN energy_2 ELSE energy_3 END IS NULL AS resting
    FROM hour_rows CROSS JOIN (VALUES (0), (1), (2), (3))
  ) WHERE (NOT resting OR rested) AND quarter * 900000 < (SELECT rolled_until FROM mark_rows)
) GROUP BY number, resting, stretch, quarter / 96;

CREATE VIEW watched AS SELECT
  key / 1000 / 1000.0 AS from_time, to_ms / 1000.0 AS to_time, key AS time_us, id AS gpu, number AS card, simulated,
  resting AS asleep
FROM watch_rows CROSS JOIN card_rows ON number = key % 1000;

-- Every change of the standing rate and of the tariffs, in the order in which they were made. Rows are only added.
CREATE TABLE rate_rows (made_ms INTEGER PRIMARY KEY, json TEXT NOT NULL);

CREATE VIEW rate_changes AS SELECT made_ms / 1000.0 AS time, json FROM rate_rows;
