def without_shared_jumps(c, r):
    return c
