# Release 1.1
pool.integer.rounding = half_away # as in TOSA
accumulator.pool.avg.f16 = f16
