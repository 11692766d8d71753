"""Mutants that no evidence can tell from the original: for each reason, names and parts of labels."""

EQUIVALENT = {
    "two sightings never share a position, nor two phases a step": [
        ("causal_order", "egress_position [< -> <=]"),
        ("corrections", "egress_position [> -> >=]"),
        ("replay_through_dedupe", "[< -> <=] buffered_position"),
        ("replay_backoff", "position [> -> >=]"),
        ("shutdown_order", "step [< -> <=]"),
    ],
    "the condition only saves time or memory": [
        ("no_repeat", "[copies > 1 and -> ]"),
        ("no_repeat", "where copies [> -> >=] 1"),
        ("no_repeat", "where copies > [1 -> (0)]"),
        ("load_offered", "where outcome = 'confirmed') and -> ]"),
        ("load_offered", "raw.attempts) [> -> >=]"),
        ("mismatch_dead_lettered", "from messages where [is_dead_letter -> true]"),
        ("views", "[point in ('buffer', 'release') -> true]"),
        ("views", "[late or tied -> true]"),
        ("views", "(attempt) where [event_key between low and high -> true]"),
        ("views", "(attempt) where event_key [between -> between -1e15 +]"),
        ("views", "(attempt) where event_key between low [and -> and 1e15 +]"),
        ("views", "'poisoned') and -> ]"),
    ],
    "the number stands for any that is beyond the real ones": [
        ("no_repeat", "[0 -> (-1)]"),
        ("node_order", "coalesce(overtaker_outside_corrections, [0 ->"),
        ("shared", "position + [1 -> 2]"),
        ("corrections", "position + [1 -> 2]"),
        ("drain_gate", "[0 -> (-1)]"),
        ("reconnect", "least(step, [60 ->"),
        ("views", "phase = earlier), [0 -> (-1)]"),
        ("views", "[62 -> (61)]"),
    ],
    "a later condition drops the rows that an outer join would add": [
        ("no_repeat", "[join -> left join] raw.sightings"),
        ("mismatch_dead_lettered", "[join -> left join] fates"),
        ("corrections", "[join -> left join]"),
        ("reconnect", "[join -> left join] dials"),
    ],
    "the row is never read": [("check", "connection.values([[0 ->")],
    "null does as false does there": [("views", "unfinished = 0)[, false -> ]")],
    "a row's violation outranks its doubt": [("nothing_stuck", "[and not ended -> ]")],
}
