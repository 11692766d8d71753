-- Format version 2. The large tables live in the schema `raw`, keyed by integers; views.sql gives them names.
create schema raw;

create table raw.nodes (node_index smallint, node_id text);
create table raw.events (
    event_key bigint, created_ms bigint, logical integer, parent_key bigint, dependency_key bigint,
    operation operation, amount integer, fingerprint uinteger
);
create table raw.attempts (attempt bigint, event_key bigint, at_us bigint);
create table raw.outcomes (attempt bigint, at_us bigint, outcome outcome);
create table raw.sightings (
    position bigint, event_key bigint, at_us bigint, point point, route route, fingerprint uinteger
);
-- A system's evidence is its steps. Its sightings, connections, dials and times of recovery are worked out from them.
create table raw.steps (
    position bigint, event_key bigint, at_us bigint, link integer, lost boolean, shape integer, serial bigint,
    amount bigint
);
create table raw.shapes (shape integer, step text, address text, detail text, marks text[]);
create table raw.links (link integer, client text, server text);
create table raw.effect_contents (fingerprint bigint, content text);
-- Where each input was at the end, and why an input was handled or passed on again.
create table raw.places (event_key bigint, place text, queue text, part text, lacks text[]);
create table raw.repeat_causes (event_key bigint, position bigint, fault integer, cause text);
-- A digest of the SQL that did so, and that made the views.
create table raw.interpretation (digest text);
-- Ids that are not of the form <node>-<sequence>. Their keys are negative.
create table raw.foreign_ids (event_key bigint, event_id text);
-- What left the pipeline, where it differs from what was sent.
create table raw.contents (position bigint, content text);

create table run (
    format_version integer, scenario text, seed bigint, scenario_toml text, subject text, is_model boolean,
    started_at text, duration_ms bigint, time_scale double, planned_phases text[], status text,
    ended_ms double, wall_seconds double, stretch double, digest text
);
create table settings (name text, value text);
create table faults (
    fault integer, kind text, node_id text, requested_start_ms double, requested_end_ms double,
    observed_start_ms double, observed_end_ms double, start_position bigint, end_position bigint,
    touched bigint, witnessed boolean, recovery_ms double, detail text, target text, traits text[], aim text,
    aimed_at text, in_effect_ms double, noticeable_ms double, settled_ms double
);
create table shutdown (
    step integer, phase text, start_ms double, end_ms double, start_position bigint, pending_at_start bigint,
    pending_at_end bigint, unfinished bigint, outcome text, detail text
);
create table gauges (at_ms double, name text, value double);
create table callbacks (at_ms double, kind text, node_id text, detail text, after_stop boolean);
create table failures (number integer, kind text, at_ms double, phase text, message text, traceback text);
create table connections (
    connection integer, opened_ms double, closed_ms double, heartbeat_s integer, consumed boolean, auto_acks bigint,
    publishes bigint, publishes_without_confirms bigint, transient_publishes bigint, returned bigint,
    transactional boolean, largest_bytes bigint, cancelled_by_broker boolean, broker_error text, part text
);
create table replicas (
    replica integer, is_producer boolean, started_ms double, sigterm_ms double, ended_ms double, exit_status integer,
    needed_sigkill boolean, killed_by_fault boolean, output_tail text, is_relay boolean, part text
);
create table log_lines (replica integer, at_ms double, line text);
-- Of a system whose effects are learned or stated.
create table expectations (
    effect text, is_stated boolean, inputs bigint, of_inputs bigint, times integer, example text, varying text[]
);
create table states (part text, query text, result text, expected text, matches boolean);
-- Of drills and outboxes.
create table dials (dial integer, at_ms double, outcome text, prefetch integer, part text);
create table queue_samples (
    sample integer, at_ms double, queue text, ready bigint, unacknowledged bigint, consumers bigint, traffic bigint,
    answered boolean
);
create table inspected (aspect text, thing text, problem text);
create table versioned_rows (event_id text, version integer, also_version integer, payload text);
create table messages (at_ms double, event_id text, routing_key text, headers text, body blob, is_dead_letter boolean);
-- Of a service that captures its messages, or names pacts.
create table published (
    number bigint, at_ms double, event_id text, routing_key text, properties text, headers text, body blob
);
create table capture (name text, missed bigint);
create table pact_findings (kind text, severity text, path text, message text);
-- Of the npm stack, and of runs that were imported from its harness.
create table snapshots (name text, document text);
create table counts (name text, value bigint);
create table anomalies (at_ms double, kind text, event_id text, message text);
