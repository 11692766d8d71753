-- applies: setting('order.late_policy') = 'emit_correction'
-- A correction is what leaves between a late input and the next input, short of the final drain.
insert into corrected
select fate_rows.event_key
from fate_rows
asof join order_inputs on fate_rows.egress_position > order_inputs.position
where order_inputs.late
    and egress_position < coalesce((select start_position from shutdown where phase = 'order_draining'), egress_position + 1);
