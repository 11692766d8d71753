create temp macro counted(wanted) as (select value from counts where name = wanted);
create temp macro fired(wanted) as exists (from faults where kind = wanted and witnessed);
