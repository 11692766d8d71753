-- applies: setting('subject') = 'imported'
create temp macro counted(wanted) as (select value from counts where name = wanted);
create temp macro so_many(n, noun) as format('{:,} {}{}', n, noun, if(n = 1, '', 's'));
create temp macro fired(wanted) as exists (from faults where kind = wanted and witnessed);
