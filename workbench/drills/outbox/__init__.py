"""Each committed row takes effect once and no rolled-back row does, through kills, lost confirms and a restart."""
